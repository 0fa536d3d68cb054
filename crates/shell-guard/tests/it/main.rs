//! Tests of the public API. Commands here are only ever text handed to the analyser.

#![cfg(test)]

mod cases;
mod invocations;
mod limits;
mod paths;
mod powershell;
mod sql;

use shell_guard::Context;

const CONTEXT: Context<'static> = Context {
    cwd: Some("/srv/app"),
    home: Some("/home/dev"),
};
