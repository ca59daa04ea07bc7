//! A CEL expression over one object. The evaluator cannot be interrupted, so its cost is reckoned beforehand.

use std::thread;

use cel::common::ast::{EntryExpr, Expr};
use cel::parser::Parser;
use cel::{Context, IdedExpr};
use serde_json::Value;

use super::clip;

const LONGEST: usize = 1024;
/// Of parentheses and the like, and of the tree, which the evaluator walks on the stack.
const DEEPEST_NESTING: u16 = 16;
const DEEPEST_TREE: usize = 48;
/// The parser recurses for each link of a chain such as `1+1+1`, which its own limit does not count. Only what is used takes memory.
const PARSER_STACK: usize = 128 << 20;
/// In bytes that an evaluation may touch, if each of its operations touched the whole object.
const BUDGET: u64 = 200_000_000;
/// A regular expression is compiled for each call, and costs more for each byte.
const REGEX_SETUP: u64 = 4_000_000;
const REGEX_WEIGHT: u64 = 500;

pub struct Expression(IdedExpr);

/// An object's size in bytes, and the length of its longest list or map.
#[derive(Clone, Copy)]
struct Extent {
    bytes: u64,
    longest: u64,
}

impl Expression {
    pub fn compile(text: &str) -> Result<Self, String> {
        if text.chars().count() > LONGEST {
            return Err(format!("the expression is longer than {LONGEST} characters"));
        }
        let parser = thread::Builder::new().stack_size(PARSER_STACK);
        let parsed = thread::scope(|scope| parser.spawn_scoped(scope, || Self::parse(text)).map(|it| it.join()));
        let parsed = parsed.map_err(|error| format!("the expression cannot be parsed: {error}"))?;
        parsed.unwrap_or_else(|_| Err("the expression does not compile".to_owned()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let tree = Parser::new().max_recursion_depth(DEEPEST_NESTING).parse(text).map_err(|errors| {
            let first = errors.errors.first().map(|it| format!("at column {}: {}", it.pos.1, clip(&it.msg, 160)));
            format!("the expression does not compile, {}", first.unwrap_or_default())
        })?;
        cost(&tree, Extent { bytes: 1, longest: 1 }, &["self"], 0)?;
        Ok(Self(tree))
    }

    pub fn holds_for(&self, object: &Value) -> Result<bool, String> {
        let extent = Extent { bytes: object.to_string().len().max(LONGEST) as u64, longest: longest(object) as u64 };
        if cost(&self.0, extent, &["self"], 0)? > BUDGET {
            return Err("the expression could cost too much on an object of this size; use fewer loops".to_owned());
        }
        let mut context = Context::default();
        context.add_variable_from_value("self", to_cel(object));
        match context.resolve(&self.0) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(other) => {
                Err(format!("the expression gives a value of the type {}, and not true or false", other.type_of()))
            }
            Err(error) => Err(format!("the expression fails: {}", clip(&error.to_string(), 160))),
        }
    }
}

/// Whole numbers are signed, as in Kubernetes's own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, it)| (name.clone(), to_cel(it)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

fn longest(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(longest).fold(items.len(), Ord::max),
        Value::Object(fields) => fields.values().map(longest).fold(fields.len(), Ord::max),
        _ => 0,
    }
}

/// How many turns a loop over it can take. A range that is computed could grow with each loop.
fn turns(range: &IdedExpr, extent: Extent) -> Option<u64> {
    match &range.expr {
        Expr::Ident(_) => Some(extent.longest),
        Expr::Select(select) => turns(&select.operand, extent),
        Expr::Call(call) if call.func_name == "_[_]" => turns(call.args.first()?, extent),
        Expr::List(list) if list.elements.iter().all(|it| matches!(it.expr, Expr::Literal(_))) => {
            Some(list.elements.len() as u64)
        }
        _ => None,
    }
}

/// An upper bound. It also refuses what has none, and names that nothing defines.
fn cost(node: &IdedExpr, extent: Extent, names: &[&str], depth: usize) -> Result<u64, String> {
    if depth > DEEPEST_TREE {
        return Err(format!("the expression is nested more than {DEEPEST_TREE} deep"));
    }
    let sum = |parts: Vec<&IdedExpr>, names: &[&str]| {
        parts.into_iter().try_fold(extent.bytes, |sum, part| {
            Ok::<_, String>(sum.saturating_add(cost(part, extent, names, depth + 1)?))
        })
    };
    match &node.expr {
        Expr::Ident(name) if !names.contains(&name.as_str()) => Err(format!(
            "the expression does not compile, as nothing is called {:?}; the object is self",
            clip(name, 60)
        )),
        Expr::Unspecified | Expr::Struct(_) => Err("the expression does not compile, as it makes a message".to_owned()),
        Expr::Ident(_) | Expr::Literal(_) => Ok(extent.bytes),
        Expr::Select(select) => sum(vec![&select.operand], names),
        Expr::List(list) => sum(list.elements.iter().collect(), names),
        Expr::Map(map) => {
            let parts = map.entries.iter().flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            });
            sum(parts.collect(), names)
        }
        Expr::Call(call) => {
            let parts = sum(call.target.as_deref().into_iter().chain(&call.args).collect(), names)?;
            let regex = if call.func_name == "matches" { REGEX_SETUP + REGEX_WEIGHT * extent.bytes } else { 0 };
            Ok(parts.saturating_add(regex))
        }
        Expr::Comprehension(it) => {
            let turns = turns(&it.iter_range, extent)
                .ok_or("the expression loops over something that is neither a field nor a list of constants")?;
            let inner: Vec<&str> = names.iter().copied().chain([&*it.iter_var, &*it.accu_var]).collect();
            let each = sum(vec![&it.loop_cond, &it.loop_step, &it.result], &inner)?;
            Ok(sum(vec![&it.iter_range, &it.accu_init], names)?.saturating_add(each.saturating_mul(turns)))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(text: &str, object: &Value) -> Result<bool, String> {
        Expression::compile(text)?.holds_for(object)
    }

    #[test]
    fn what_people_write_of_a_service_is_evaluated() {
        let service = json!({"spec": {"replicas": 2}, "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
        for text in [
            "has(self.status.loadBalancer.ingress) && size(self.status.loadBalancer.ingress) > 0",
            "self.status.loadBalancer.ingress.exists(it, it.ip.matches('^192[.]'))",
            "self.status.loadBalancer.ingress.filter(it, has(it.hostname)).size() == 0",
            "self.spec.replicas - 3 == -1",
            "['spec', 'status'].all(field, field in self)",
        ] {
            assert_eq!(run(text, &service), Ok(true), "{text}");
        }
        assert_eq!(run("has(self.spec.ports)", &service), Ok(false));
    }

    #[test]
    fn no_chain_or_nesting_of_any_length_overflows_the_stack() {
        let links =
            ["+1", ".a", "[0]", ".f()", "?1:1", "||a", "<1", " in a", ".all(a,a)"].map(|link| ("", "self", link));
        let nests =
            [("(", "1", ")"), ("[", "1", "]"), ("{1:", "1", "}"), ("f(", "1", ")"), ("(", "", ""), ("-", "a", "")];
        for (before, middle, after) in links.into_iter().chain(nests) {
            for count in [15, DEEPEST_TREE - 1, (LONGEST - middle.len()) / (before.len() + after.len())] {
                let text = format!("{}{middle}{}", before.repeat(count), after.repeat(count));
                assert!(run(&text, &json!({})).is_err(), "{text}");
            }
        }
    }

    #[test]
    fn what_cannot_be_evaluated_says_why() {
        let object = json!({"long": vec![0; 5000], "short": [1, 2]});
        let all = [
            ("self.long >", "does not compile"),
            ("", "does not compile"),
            ("status.ready", "nothing is called \"status\""),
            ("self.absent == 1", "fails: No such key"),
            ("1 / (size(self.short) - 2) == 1", "fails"),
            ("size(self.short)", "of the type int"),
            ("self.long.all(a, self.long.all(b, a == b))", "cost too much"),
            ("self.long.all(a, 'x'.matches('x'))", "cost too much"),
            ("self.short.map(a, self).map(b, [b, b]).size() > 0", "neither a field"),
            (&format!("{}true{}", "(".repeat(500), ")".repeat(500)), "does not compile"),
            (&format!("{}1 > 0", "1+".repeat(500)), "expression"),
            (&format!("self{} > 0", ".a".repeat(500)), "expression"),
            (&"!".repeat(2000), "longer than"),
        ];
        for (text, words) in all {
            let outcome = run(text, &object);
            assert!(outcome.as_ref().is_err_and(|why| why.contains(words)), "{text:.60}: {outcome:?}");
        }
    }
}
