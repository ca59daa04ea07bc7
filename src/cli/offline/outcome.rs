//! What a command has to say.

/// What a command prints, and whether it succeeded.
pub struct Outcome {
    pub text: String,
    pub is_success: bool,
}

/// `1 wave`, `2 waves`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
