//! The commands with which web frameworks and migration tools reset a database.

use super::rules::Table;
use crate::danger::DATABASE;
use crate::text::fitting;

pub(super) const RULES: Table = &[(
    DATABASE,
    "prisma migrate reset
     prisma db push --force-reset|--accept-data-loss
     drizzle-kit push|push:* --force
     drizzle-kit drop
     manage.py|django-admin|django flush|reset_db|reset_schema
     manage.py|django-admin|django migrate .. zero !--plan
     knex migrate:rollback --all
     mikro-orm migration:down --to=0
     alembic downgrade base !--sql
     sqitch revert !--to|--to-change
     flask db downgrade base !--sql
     aerich downgrade -d|--delete
     mix ecto.rollback --all
     diesel|sqlx database|db reset|drop
     cargo sqlx|loco database|db reset|drop|truncate
     diesel migration revert|redo -a|--all
     sea-orm-cli migrate fresh|refresh|reset
     dotnet ef database drop
     dotnet ef database update 0
     dotnet-ef database drop
     dotnet-ef database update 0
     flyway|liquibase|dbmate|migrate|goose|db-migrate|graphile-migrate clean|dropall|drop-all|drop|reset
     goose .. reset
     goose .. down-to 0
     migrate down -all|--all
     atlas schema clean
     phinx rollback 0 -t|--target
     hasura migrate apply all --down
     supabase|wp|hanami|buffalo|soda db|pop reset|drop|clean
     supabase migration down
     supabase stop --no-backup
     wp site empty
     redwood|rw|blitz prisma migrate reset
     drush sql-drop|sql:drop|site:install|site-install|si",
)];

/// Tasks whose name says the same whichever program runs them, as Rake, Artisan, Gradle or a
/// package's script does. One `*` stands for a database's or a module's name.
const TASKS: &str = "db:drop db:drop:* db:reset db:reset:* db:purge db:purge:* db:truncate_all db:migrate:reset db:schema:load
    db:schema:load:* db:structure:load db:seed:replant db:wipe db:truncate db:migrate:undo:all db:seed:undo:all
    migrate:fresh migrate:reset migrate:refresh *:migrate-fresh migration:fresh migration:reset migration:refresh schema:drop
    schema:fresh doctrine:database:drop doctrine:schema:drop d:d:d ecto.drop ecto.reset ash.reset flyway:clean flywayclean
    *:flywayclean liquibase:dropall liquibasedropall";

/// The entry of the table of resetting tasks that `word` is. Case is ignored.
pub(super) fn resetting_task(word: &str) -> Option<&'static str> {
    fitting(TASKS, &word.to_lowercase())
}
