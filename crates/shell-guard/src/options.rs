//! Splits arguments into options and operands, as `getopt_long` would.

use std::collections::BTreeSet;

/// A program's arguments. Every list of option names here is space-separated: `"-r --recursive"`.
#[derive(Default)]
pub(crate) struct Options<'a> {
    names: BTreeSet<String>,
    values: Vec<(String, &'a str)>,
    pub(crate) operands: Vec<&'a str>,
    /// How many operands came before `--`, if there was one.
    pub(crate) separator: Option<usize>,
}

impl<'a> Options<'a> {
    /// Reads options wherever they stand. Those in `valued` take a value.
    pub(crate) fn parse(mut args: &'a [String], valued: &str) -> Self {
        let mut options = Self::default();
        loop {
            args = options.take_options(args, valued);
            if options.separator.is_some() {
                options.operands.extend(args.iter().map(String::as_str));
                return options;
            }
            let Some((operand, rest)) = args.split_first() else {
                return options;
            };
            options.operands.push(operand);
            args = rest;
        }
    }

    /// Reads the options before the first operand, and returns the arguments from there on.
    pub(crate) fn leading(args: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut options = Self::default();
        let rest = options.take_options(args, valued);
        (options, rest)
    }

    fn take_options(&mut self, args: &'a [String], valued: &str) -> &'a [String] {
        let takes_value = |name: &str| valued.split_ascii_whitespace().any(|entry| entry == name);
        let mut rest = args.iter();
        while let Some(arg) = rest
            .as_slice()
            .first()
            .filter(|a| a.starts_with('-') && a.len() > 1)
        {
            rest.next();
            if arg == "--" {
                self.separator = Some(self.operands.len());
                break;
            } else if takes_value(arg) {
                self.add(arg.clone(), rest.next().map(String::as_str));
            } else if arg.starts_with("--") {
                let (name, value) = arg
                    .split_once('=')
                    .map_or((&**arg, None), |(n, v)| (n, Some(v)));
                self.add(name.to_owned(), value);
            } else {
                for (at, letter) in arg.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if takes_value(&name) {
                        let attached = arg.get(at + letter.len_utf8()..).filter(|v| !v.is_empty());
                        self.add(name, attached.or_else(|| rest.next().map(String::as_str)));
                        break;
                    }
                    self.add(name, None);
                }
            }
        }
        rest.as_slice()
    }

    fn add(&mut self, name: String, value: Option<&'a str>) {
        self.values.extend(value.map(|value| (name.clone(), value)));
        self.names.insert(name);
    }

    /// Whether one of `names` was given. A long option may be abbreviated.
    pub(crate) fn has(&self, names: &str) -> bool {
        names.split_ascii_whitespace().any(|name| {
            let shortest = if name.starts_with("--") {
                3
            } else {
                name.len()
            };
            (shortest..=name.len()).any(|length| self.names.contains(&name[..length]))
        })
    }

    /// Whether one of `names` was given in full.
    pub(crate) fn is_given(&self, names: &str) -> bool {
        names
            .split_ascii_whitespace()
            .any(|name| self.names.contains(name))
    }

    /// The values given to any of `names`.
    pub(crate) fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.named_values(names).map(|(_, value)| value)
    }

    /// The values given to any of `names`, each with its option, in order.
    pub(crate) fn named_values(&self, names: &str) -> impl Iterator<Item = (&str, &'a str)> {
        let is_wanted = move |given: &str| names.split_ascii_whitespace().any(|name| name == given);
        self.values
            .iter()
            .filter(move |(given, _)| is_wanted(given))
            .map(|(name, value)| (&**name, *value))
    }

    /// The last value given to any of `names`.
    pub(crate) fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).last()
    }
}
