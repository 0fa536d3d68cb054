use crate::sandbox::Sandbox;

#[test]
fn every_command_has_an_example_a_man_page_and_a_completion() {
    let sandbox = Sandbox::new();
    sandbox.run(&["man", "man1"]).exits(0);
    let script = sandbox.run(&["completions", "fish"]).exits(0).stdout;

    let (mut commands, mut seen) = (vec!["crux-jev".to_owned()], 0);
    while let Some(command) = commands.pop() {
        let args: Vec<_> = command.split(' ').skip(1).chain(["--help"]).collect();
        let help = sandbox.run(&args).exits(0).stdout;
        let example = help.split_once("Example").unwrap_or_default().1;
        assert!(example.contains(&command), "`{command}` has no example");
        let page = format!("man1/{}.1", command.replace(' ', "-"));
        assert!(sandbox.path(&page).exists(), "{page}");

        let list = help.split_once("\nCommands:\n").unwrap_or_default().1;
        let lines = list.lines().take_while(|line| !line.is_empty());
        let names = lines.filter_map(|line| line.split_whitespace().next());
        for name in names.filter(|name| *name != "help") {
            assert!(script.contains(&format!("\"{name}\"")), "{name}");
            commands.push(format!("{command} {name}"));
        }
        seen += 1;
    }
    assert!(seen > 50, "{seen}");
    assert!(!sandbox.home().exists());
}
