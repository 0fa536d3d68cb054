#!/bin/sh
# Cargo calls this in place of rustc. Only our own crates get libFuzzer's counters, so that coverage
# means our code and no time goes on tracing curve arithmetic. Stable Rust has no sanitizer.
case $CARGO_PKG_NAME in
crux*)
  exec "$@" -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
  ;;
*) exec "$@" ;;
esac
