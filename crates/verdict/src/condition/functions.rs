//! The operations that replace CEL's own where those would let a rule miss silently, depend on hash
//! order, or run for as long as the agent likes. Their names cannot be spelt in a condition.

use std::cell::Cell;

use cel::common::types::{
    CelBool, CelDouble, CelList, CelMap, CelString, DYN_TYPE, Kind, STRING_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions};
use regex::Regex;

pub(super) const EQUALS: &str = "@equals";
pub(super) const CONTAINS: &str = "@contains";
pub(super) const NOT_NAN: &str = "@not_nan";
pub(super) const ORDERED: &str = "@ordered";
pub(super) const METERED: &str = "@metered";
pub(super) const SPLITTABLE: &str = "@splittable";

const MAX_ITERATIONS: u64 = 100_000;
/// How much input the loops of one condition may read, in bytes.
const MAX_WORK: usize = 64 << 20;
/// What any value costs besides its text.
const VALUE_COST: usize = 16;

thread_local! {
    /// What the running condition may still read; `None` once it has asked for more. CEL gives a
    /// function no state of its own, and an evaluation never leaves its thread.
    static WORK_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Returned<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) fn environment(matchers: &[(usize, Regex)]) -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings)?;
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    env.add_overload(EQUALS, EQUALS, vec![DYN_TYPE, DYN_TYPE], equals)?;
    env.add_overload(CONTAINS, CONTAINS, vec![DYN_TYPE, DYN_TYPE], contains)?;
    env.add_overload(NOT_NAN, NOT_NAN, vec![DYN_TYPE], not_nan)?;
    env.add_overload(ORDERED, ORDERED, vec![DYN_TYPE], ordered)?;
    env.add_overload(METERED, METERED, vec![DYN_TYPE], metered)?;
    env.add_overload(SPLITTABLE, SPLITTABLE, vec![DYN_TYPE], splittable)?;
    for (number, regex) in matchers {
        add_matcher(&mut env, *number, regex.clone())?;
    }
    Ok(env)
}

pub(super) fn matcher_name(number: usize) -> String {
    format!("@matches{number}")
}

fn add_matcher(env: &mut Env, number: usize, regex: Regex) -> Result<(), DeclarationError> {
    let name = matcher_name(number);
    env.add_overload_with(&name, &name, vec![STRING_TYPE], move |args| {
        let text = args
            .first()
            .and_then(|text| text.downcast_ref::<CelString>())
            .ok_or_else(ill_typed)?;
        Ok(CowVal::owned(CelBool::from(regex.is_match(text))))
    })
}

/// Runs one evaluation. `None` if it passed the limit, even where `||` would absorb that error.
pub(super) fn with_work_limit<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    WORK_LEFT.set(Some(MAX_WORK));
    let result = evaluate();
    WORK_LEFT.get().map(|_| result)
}

/// `==`, where `"900" == 900` is an error and not merely false.
fn equals<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    match args.as_slice() {
        [left, right] if comparable(&**left, &**right) => {
            Ok(CowVal::owned(CelBool::from(left.equals(&**right))))
        }
        _ => Err(ill_typed()),
    }
}

/// `in`, where the item must be of a type that the list or map holds.
fn contains<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let [item, container] = args.as_slice() else {
        return Err(ill_typed());
    };
    let fits = match (
        container.downcast_ref::<CelList>(),
        container.downcast_ref::<CelMap>(),
    ) {
        (Some(list), _) => {
            list.is_empty() || list.iter().any(|other| comparable(&**item, &**other))
        }
        (_, Some(map)) => map.is_empty() || map.keys().any(|key| comparable(&**item, key.inner())),
        _ => false,
    };
    let container = container
        .as_container()
        .filter(|_| fits)
        .ok_or_else(ill_typed)?;
    Ok(CowVal::owned(CelBool::from(container.contains(&**item)?)))
}

fn comparable(left: &dyn Val, right: &dyn Val) -> bool {
    let is_number = |kind| matches!(kind, Kind::Int | Kind::UInt | Kind::Double);
    match (left.get_type().kind(), right.get_type().kind()) {
        (Kind::Error, _) | (_, Kind::Error) => false,
        (Kind::NullType, _) | (_, Kind::NullType) => true,
        (left, right) => left == right || (is_number(left) && is_number(right)),
    }
}

/// Passes on any value but NaN, which is neither over nor under a limit.
fn not_nan<'b, 'v>(mut args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let value = args.pop().ok_or_else(ill_typed)?;
    if value
        .downcast_ref::<CelDouble>()
        .is_some_and(|number| number.inner().is_nan())
    {
        return Err(ill_typed());
    }
    Ok(value)
}

/// The range of a macro: a map's keys are visited in sorted order.
fn ordered<'b, 'v>(mut args: Args<'b, 'v>) -> Returned<'b, 'v> {
    let range = args.pop().ok_or_else(ill_typed)?;
    let Some(map) = range.downcast_ref::<CelMap>() else {
        return Ok(range);
    };
    let mut keys: Vec<_> = map.keys().collect();
    keys.sort_unstable();
    let keys: Vec<Box<dyn Val + 'v>> = keys
        .into_iter()
        .map(|key| key.inner().clone_as_boxed())
        .collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

/// Passes a value on, after paying for its size.
fn metered<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    pay(args, 1)
}

/// The same for text about to be split, each byte of which may become a value.
fn splittable<'b, 'v>(args: Args<'b, 'v>) -> Returned<'b, 'v> {
    pay(args, 4 * VALUE_COST)
}

fn pay<'b, 'v>(mut args: Args<'b, 'v>, rate: usize) -> Returned<'b, 'v> {
    let value = args.pop().ok_or_else(ill_typed)?;
    let left = WORK_LEFT
        .get()
        .and_then(|left| left.checked_sub(cost(&*value).saturating_mul(rate)));
    WORK_LEFT.set(left);
    left.map(|_| value).ok_or(ExecutionError::Interrupted)
}

fn cost(value: &dyn Val) -> usize {
    let text = value
        .downcast_ref::<CelString>()
        .map_or(0, |text| text.len());
    let items = value
        .downcast_ref::<CelList>()
        .map_or(0, |list| list.iter().map(|item| cost(&**item)).sum());
    let members = value.downcast_ref::<CelMap>();
    let members = members.map_or(0, |map| {
        map.iter()
            .map(|(key, value)| cost(key.inner()) + cost(&**value))
            .sum()
    });
    VALUE_COST + text + items + members
}

fn ill_typed() -> ExecutionError {
    ExecutionError::UnexpectedType {
        got: String::new(),
        want: String::new(),
    }
}
