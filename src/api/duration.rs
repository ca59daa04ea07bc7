//! A length of time, as a gate writes it.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Kept as written, so that one malformed value breaks one wave and not the reading of the whole gate.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(transparent)]
pub struct Duration(
    #[schemars(
        length(min = 2, max = 32),
        regex(pattern = r"^(([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?([0-9]{1,7}ms)?|[0-9]{1,5}\.[0-9]{1,3}[hms])$")
    )]
    pub String,
);

impl Duration {
    pub fn parse(&self) -> Result<SignedDuration, String> {
        let parsed = self.0.parse::<SignedDuration>().ok().filter(|duration| !duration.is_negative());
        parsed.ok_or_else(|| format!("{:?} is not a duration such as 90s or 1h30m", self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_that_the_crd_admits_parse() {
        for (text, millis) in [("0s", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1m5ms", 60_005), ("1.5m", 90_000)] {
            assert_eq!(Duration(text.into()).parse().unwrap().as_millis(), millis, "{text}");
        }
        assert!(Duration("99999h999999m9999999s9999999ms".into()).parse().is_ok());
        assert!(Duration("-5m".into()).parse().is_err());
    }
}
