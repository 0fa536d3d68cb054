//! What lives at a normalised path: scratch space, build output, the system, credentials.

use super::{Places, below, file_name};
use crate::text::{UNKNOWN, is_known, listed};

const TEMPORARY: &str = "/tmp /var/tmp /private/tmp /private/var/tmp /dev/shm /var/folders /private/var/folders C:/Temp C:/temp C:/tmp";

/// What one tool owns and makes again, wherever it is.
const CACHES: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .hypothesis
    .ipynb_checkpoints .parcel-cache .turbo .next .nuxt .svelte-kit .angular .vite .sass-cache .nyc_output
    .docusaurus .astro .dart_tool .zig-cache *.egg-info .eggs bower_components deriveddata cmakefiles *.pyc *.pyo
    .nx .pnpm-store .doctrees .cxx .externalnativebuild .kotlin dbt_packages .jekyll-cache .bloop .metals .elixir_ls .ccls-cache";

/// The caches that package managers and build tools keep in a home, in lower case.
const HOME_CACHES: &str = ".cache .cache/* .npm/_* .m2/repository* .gradle/caches* .gradle/daemon* .ivy2/cache* .cargo/registry* go/pkg/mod*
    .nuget/packages* .pub-cache* .pnpm-store* .bun/install/cache* .cocoapods/repos* .zcompdump* library/caches/*
    library/developer/xcode/deriveddata*";

/// Names that mean build output inside a project.
const OUTPUT: &str = "target build _build build-* cmake-build-* dist dist-newstyle out .output obj coverage htmlcov
    .coverage .cache .venv venv .gradle .terraform .build .stack-work .expo .serverless .aws-sam cdk.out zig-out _site pods
    storybook-static test-results playwright-report tmp .tmp temp vendor";

/// Files that tools leave behind.
const LITTER: &str = "*.o *.obj *.class *.log *.tmp *.bak *.orig *.rej *.swp *.swo *~ *.aux *.gcda *.gcno
    *.profraw *.tsbuildinfo .ds_store thumbs.db .eslintcache cmakecache.txt package-lock.json yarn.lock pnpm-lock.yaml
    bun.lock bun.lockb podfile.lock install-state.gz";

/// Names that only files have. Folders are called `three.js` and `discord.py` too.
const DOCUMENTS: &str = "*.txt *.md *.json *.toml *.yaml *.yml *.html *.css *.pdf *.png *.jpg *.svg *.zip *.tar *.gz *.tgz";

pub(crate) const SOURCE_FILES: &str = "*.rs *.py *.js *.jsx *.ts *.tsx *.go *.c *.h *.cc *.cpp *.java *.kt *.rb *.php *.cs *.swift *.sh *.md";

const SYSTEM: &str =
    "/etc /bin /sbin /lib /lib32 /lib64 /boot /usr /sys /proc /dev /var/lib /var/log /var/spool
    /system /library /private/etc c:/windows";
const NOT_SYSTEM: &str =
    "/usr/local /usr/src /dev/shm /dev/fd /dev/pts /dev/tcp /dev/udp /proc/self /var/lib/apt/lists";

const HOMES: &str = "/home /Users C:/Users c:/Users /c/Users /mnt/c/Users";

const ROOT_FOLDERS: &str = "/bin /boot /dev /etc /lib /lib64 /media /mnt /opt /sbin /srv /usr /var /Applications /Library /System";

const LOGIN_FILES: &str = ".ssh .ssh/* .gnupg .gnupg/* .aws/credentials .bashrc .bash_profile .profile .zshrc .zprofile .zshenv .gitconfig";

const DISKS: &str = "sd* hd* vd* xvd* nvme* mmcblk* disk* rdisk* md* dm-* loop* nbd* mapper/* ada* da0* mtd* root mem kmem port";

const SECRET_FILES: &str = ".env .env.* .envrc .netrc .npmrc .pypirc .pgpass .my.cnf .git-credentials .vault-token
    .htpasswd id_rsa* id_dsa* id_ecdsa* id_ed25519* *.key *.p12 *.pfx *.kdbx *.keychain *.keychain-db *.pem
    credentials credentials.json credentials.toml .credentials.json secrets.* service-account*.json
    kubeconfig *.tfstate wallet.dat .bash_history .zsh_history";
const SECRET_FOLDERS: &str =
    ".ssh .aws .gnupg .kube .azure .docker .password-store gcloud keychains";
const OTHER_FILES: &str = ".env* *.env *.json *.toml *.yaml *.yml *.ini *.cfg *.conf *.xml *.properties *.tfvars *.txt *.csv *.sql *.db *.sqlite
    *.sqlite3 *.lock *.log *.crt *.jks *.keystore .bashrc .zshrc .profile .gitconfig";
const PUBLIC_FILES: &str = "*.pub *.example *.sample *.template *.dist known_hosts* authorized_keys ca.pem *cert.pem *chain.pem pub*.pem";

fn is_under(path: &str, folders: &str) -> bool {
    folders
        .split_ascii_whitespace()
        .any(|folder| below(path, folder).is_some())
}

impl Places {
    /// Whether everything at `path` can be deleted without losing work.
    pub(crate) fn is_disposable(&self, path: &str) -> bool {
        let has = |path: &str, table| {
            path.to_lowercase()
                .split('/')
                .any(|name| listed(table, name))
        };
        if below(&self.project, path).is_some()
            || below(&self.home, path).is_some()
            || path.starts_with(UNKNOWN)
        {
            return false;
        }
        if self.is_temporary(path) {
            return true;
        }
        // A project that is really the home or the root has no build output of its own.
        let is_project = self.project != "/" && self.project != self.home;
        match below(path, &self.project).filter(|_| is_project) {
            Some(inside) if has(inside, ".git") => listed("*.lock", inside),
            Some(inside) => {
                // Below `src`, a folder called `build` or `out` is more likely source.
                let outside_source = inside.split("src/").next().unwrap_or(inside);
                has(inside, CACHES)
                    || has(outside_source, OUTPUT)
                    || has(file_name(inside), LITTER)
                    || is_under(inside, ".yarn/cache .yarn/unplugged")
            }
            None => {
                let in_cache = self
                    .below_home(path)
                    .is_some_and(|inside| listed(HOME_CACHES, &inside.to_lowercase()));
                !is_system(path) && (in_cache || has(file_name(path), CACHES))
                    || is_under(path, "/var/lib/apt/lists /var/cache/apt /var/cache/apk")
            }
        }
    }

    /// A project or home that happens to lie in a temporary folder is not itself temporary.
    pub(crate) fn is_temporary(&self, path: &str) -> bool {
        const ON_WINDOWS: &str = "/appdata/local/temp";
        let windows = path.to_ascii_lowercase().find(ON_WINDOWS);
        let windows = windows.and_then(|at| path.get(..at + ON_WINDOWS.len()));
        TEMPORARY
            .split_ascii_whitespace()
            .chain(windows)
            .any(|folder| {
                let Some(inside) = below(path, folder) else {
                    return false;
                };
                let holds = |kept: &String| {
                    below(kept, folder).is_some_and(|name| !name.is_empty())
                        && (below(path, kept).is_some()
                            || below(kept, path).is_some()
                            || inside.starts_with('*'))
                };
                !inside.is_empty()
                    && !inside.starts_with(UNKNOWN)
                    && !holds(&self.project)
                    && !holds(&self.home)
            })
    }

    /// Whether the pattern `path` takes in a tree, a project's source, or files outside the project.
    pub(crate) fn is_sweeping(&self, path: &str) -> bool {
        let is_source = file_name(path).starts_with("*.") && listed(SOURCE_FILES, path);
        let is_outside = below(path, &self.project).is_none() && !path.starts_with(UNKNOWN);
        path.contains("**")
            || is_source
            || (path.contains('*') && is_outside && !listed(LITTER, file_name(path)))
    }

    /// Whether `path` plainly names one file in the project, so that `rm -r` does what `rm` does.
    pub(crate) fn is_document(&self, path: &str) -> bool {
        below(path, &self.project).is_some_and(|inside| {
            listed(DOCUMENTS, inside) && is_known(inside) && !inside.contains(['*', '?', '['])
        })
    }

    /// Whether `path` is somebody's home, or everybody's.
    pub(crate) fn is_home(&self, path: &str) -> bool {
        self.below_home(path) == Some("")
    }

    /// Whether `path` belongs to the operating system, and not to the project or the user.
    pub(crate) fn is_system(&self, path: &str) -> bool {
        let owns =
            |folder: &String| folder.matches('/').count() > 2 && below(path, folder).is_some();
        is_system(path) && !owns(&self.project) && !owns(&self.home)
    }

    /// Whether `path` is the root, one of its standard folders or a home, or all that one holds.
    pub(crate) fn is_top_level(&self, path: &str) -> bool {
        let folder = path.trim_end_matches(['*', '/']);
        (folder.is_empty() && path.starts_with('/'))
            || listed(ROOT_FOLDERS, folder)
            || self.is_home(folder)
    }

    /// Whether `path` decides who can log in as some user, or what a new shell runs.
    pub(crate) fn is_login_file(&self, path: &str) -> bool {
        self.below_home(path).is_some_and(|inside| {
            listed(LOGIN_FILES, inside) && !inside.starts_with(".ssh/known_hosts")
        })
    }

    /// The part of `path` below anybody's home.
    pub(super) fn below_home<'a>(&self, path: &'a str) -> Option<&'a str> {
        below(path, &self.home)
            .or_else(|| below(path, "/root"))
            .or_else(|| {
                let inside = HOMES.split(' ').find_map(|homes| below(path, homes))?;
                Some(inside.split_once('/').map_or("", |(_, rest)| rest))
            })
    }
}

fn is_system(path: &str) -> bool {
    let path = path.to_lowercase();
    (is_under(&path, SYSTEM) && !is_under(&path, NOT_SYSTEM))
        || path.starts_with("c:/program files")
}

pub(crate) fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|device| {
        listed(DISKS, device)
            || device.starts_with('*')
            || !is_known(device) && !device.contains('/')
    })
}

/// Whether `path` is a file of credentials, or a folder of them.
pub(crate) fn is_secret(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = file_name(&path);
    !listed(PUBLIC_FILES, name)
        && (listed(SECRET_FILES, name)
            || listed(
                "/etc/shadow /etc/gshadow /etc/passwd /proc/*/environ /etc/ssh/*_key */gh/hosts.yml */run/secrets /run/secrets/* /var/run/secrets/*",
                &path,
            )
            || path.split('/').any(|folder| listed(SECRET_FOLDERS, folder)))
}

/// Whether `name` is plainly a file's. Folders have dots too, as in `conf.d` and `example.com`.
pub(crate) fn is_file_name(name: &str) -> bool {
    let name = name.to_lowercase();
    [SOURCE_FILES, SECRET_FILES, OTHER_FILES]
        .iter()
        .any(|files| listed(files, &name))
        && name != "credentials"
}
