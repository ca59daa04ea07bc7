//! Puts all the mutants of a file into one text. Each changed expression becomes a `match` on the mutant that is on.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use syn::Expr;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use crate::list::Mutant;

/// To be added to the crate's root.
pub const SWITCH: &str = r#"
#[inline]
fn mutant() -> usize {
    static ON: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| std::env::var("MUTANT").unwrap().parse().unwrap());
    *ON
}
"#;
const OPENING: &str = "/* mutant ";
const CLOSING: &str = "/* end */";

/// The mutants by the start and the end of what is repeated for them. An outer one sorts before those within it.
type Sites<'a> = BTreeMap<(usize, Reverse<usize>), Vec<&'a Mutant>>;

/// The expressions that can be repeated alone. An operand cannot, since another operator may bind differently.
#[derive(Default)]
struct Expressions {
    ranges: Vec<Range<usize>>,
    /// These cannot be put into a `match`, and do not compile with `||` either.
    let_chains: Vec<Range<usize>>,
}

fn is_let_chain(expression: &Expr) -> bool {
    match expression {
        Expr::Binary(binary) => is_let_chain(&binary.left) || is_let_chain(&binary.right),
        _ => matches!(expression, Expr::Let(_)),
    }
}

impl Expressions {
    fn visit_operands(&mut self, expression: &Expr) {
        match expression {
            Expr::Binary(binary) => [&binary.left, &binary.right].into_iter().for_each(|it| self.visit_operands(it)),
            Expr::Unary(unary) => self.visit_operands(&unary.expr),
            _ => visit::visit_expr(self, expression),
        }
    }

    fn around(&self, inner: &Range<usize>) -> Option<Range<usize>> {
        let all = self.ranges.iter().filter(|it| it.start <= inner.start && inner.end <= it.end);
        all.min_by_key(|it| it.len()).filter(|it| !self.let_chains.contains(it)).cloned()
    }
}

impl Visit<'_> for Expressions {
    fn visit_expr(&mut self, expression: &Expr) {
        self.ranges.push(expression.span().byte_range());
        if is_let_chain(expression) {
            self.let_chains.push(expression.span().byte_range());
            visit::visit_expr(self, expression);
        } else {
            self.visit_operands(expression);
        }
    }
}

/// Leaves out of `mutants` those that have no place in it.
pub fn weave(text: &str, mutants: &mut Vec<&Mutant>) -> String {
    let (mut expressions, mut sites) = (Expressions::default(), Sites::new());
    expressions.visit_file(&syn::parse_file(text).unwrap());
    mutants.retain(|mutant| {
        let site = if mutant.replaces_body { Some(mutant.range.clone()) } else { expressions.around(&mutant.range) };
        site.map(|site| sites.entry((site.start, Reverse(site.end))).or_default().push(mutant)).is_some()
    });
    with_switches(text, 0..text.len(), &mut sites)
}

fn with_switches(text: &str, range: Range<usize>, sites: &mut Sites<'_>) -> String {
    let (mut woven, mut done) = (String::new(), range.start);
    while let Some(site) = sites.first_entry().filter(|site| site.key().0 < range.end) {
        let ((start, Reverse(end)), mutants) = site.remove_entry();
        let arm = |code: String| match mutants.iter().any(|mutant| mutant.returns_iterator) {
            true => format!("Box::new({{ {code} }}) as Box<dyn Iterator<Item = _>>"),
            false => format!("{{ {code} }}"),
        };
        let numbers: Vec<String> = mutants.iter().map(|mutant| mutant.number.to_string()).collect();
        // The original comes first, so that the compiler blames the mutant where their types differ.
        let (numbers, original) = (numbers.join(" | "), arm(with_switches(text, start..end, sites)));
        woven += &text[done..start];
        woven += &format!("match crate::mutant() {{ on if !matches!(on, {numbers}) => {original},\n");
        for Mutant { number, range, replacement, .. } in &mutants {
            let changed = arm(format!("{} {replacement} {}", &text[start..range.start], &text[range.end..end]));
            woven += &format!("{OPENING}{number} */ {number} => {changed}, {CLOSING}\n");
        }
        woven += "_ => unreachable!() }";
        done = end;
    }
    woven + &text[done..range.end]
}

/// The number of the mutant whose code lies at this offset of a woven text.
pub fn mutant_at(woven: &str, offset: usize) -> Option<usize> {
    let (_, rest) = woven.get(..offset)?.rsplit_once(OPENING).filter(|(_, rest)| !rest.contains(CLOSING))?;
    rest.split(' ').next()?.parse().ok()
}
