//! The reply to an instant query, as Prometheus's HTTP API has it.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::model::{Answer, Series, Values, clip};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    status: String,
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error_type: Option<String>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    #[serde(borrow)]
    result: &'a RawValue,
}

#[derive(Deserialize)]
struct Sample {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    /// A native histogram has none.
    value: Option<(IgnoredAny, String)>,
}

/// Nothing of a reply is quoted unless it has Prometheus's form, as a proxy's page may hold anything.
pub fn read_reply(source: &str, status: StatusCode, body: &[u8]) -> Answer {
    let unknown = |why: String| Answer::Unknown(format!("source {source:?} {why}").into());
    match serde_json::from_slice::<Envelope<'_>>(body) {
        _ if status.is_redirection() => unknown(format!("answers {status}, and no redirect is followed")),
        Ok(Envelope { error: Some(error), error_type, .. }) => {
            let (kind, error) = (clip(&error_type.unwrap_or_default(), 30), clip(&error, 200));
            match kind == "bad_data" {
                true => Answer::Invalid(format!("source {source:?} refuses the query: {error}; correct it").into()),
                false => unknown(format!("gives an error of the type {kind:?}: {error}")),
            }
        }
        _ if !status.is_success() => unknown(format!("answers {status}")),
        Ok(Envelope { status, data: Some(data), warnings, .. }) if status == "success" => {
            // Prometheus 2 sends as warnings what 3 sends as infos, which are only advice.
            let warning = warnings.into_iter().flatten().find(|warning| !warning.starts_with("PromQL info:"));
            read_result(&data, warning).unwrap_or_else(|| unknown("gives a result that cannot be read".to_owned()))
        }
        _ => unknown("does not answer as Prometheus does".to_owned()),
    }
}

fn read_result(data: &Data<'_>, warning: Option<String>) -> Option<Answer> {
    let invalid = |kind: &str| {
        let message = format!("the query gives a {kind}; make it give a scalar or an instant vector of numbers");
        Some(Answer::Invalid(message.into()))
    };
    let samples: Vec<Sample> = match data.result_type.as_str() {
        "vector" => serde_json::from_str(data.result.get()).ok()?,
        "scalar" => vec![Sample { metric: BTreeMap::new(), value: serde_json::from_str(data.result.get()).ok()? }],
        "matrix" => return invalid("range vector"),
        "string" => return invalid("string"),
        _ => return None,
    };
    let mut all = Vec::with_capacity(samples.len());
    for sample in &samples {
        let Some((_, value)) = &sample.value else { return invalid("histogram") };
        all.push((value.parse::<f64>().ok()?, sample));
    }
    let nan = all.iter().find(|(value, _)| value.is_nan()).map(|(_, sample)| match labels(sample).as_str() {
        "" => "the value is NaN, as of a division of 0 by 0".to_owned(),
        labels => format!("the value for {labels} is NaN, as of a division of 0 by 0"),
    });
    let doubt = nan.or(warning.map(|warning| format!("Prometheus warns: {}", clip(&warning, 200))));
    let numbers = all.iter().filter(|(value, _)| !value.is_nan());
    let series = |(value, sample): &(f64, &Sample)| Series { labels: labels(sample).into(), value: *value };
    let lowest = numbers.clone().min_by(|a, b| a.0.total_cmp(&b.0)).map(series);
    Some(match lowest.zip(numbers.max_by(|a, b| a.0.total_cmp(&b.0)).map(series)) {
        Some((lowest, highest)) => {
            Answer::Values(Values { lowest, highest, count: all.len(), doubt: doubt.map(Into::into) })
        }
        None => Answer::Unknown(doubt.unwrap_or_else(|| "the result is empty".to_owned()).into()),
    })
}

fn labels(sample: &Sample) -> String {
    let pairs: Vec<String> = sample.metric.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", clip(&pairs.join(", "), 140)) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply(code: u16, body: Value) -> Answer {
        read_reply("main", StatusCode::from_u16(code).unwrap(), body.to_string().as_bytes())
    }

    fn result(kind: &str, result: Value, warnings: Value) -> Answer {
        reply(200, json!({"status": "success", "data": {"resultType": kind, "result": result}, "warnings": warnings}))
    }

    fn vector(values: &[&str], warnings: Value) -> Answer {
        let samples = values.iter().zip(0..).map(|(it, n)| json!({"metric": {"n": n.to_string()}, "value": [1.5, it]}));
        result("vector", samples.collect(), warnings)
    }

    #[test]
    fn of_several_series_the_extremes_are_kept() {
        let Answer::Values(values) = vector(&["2", "+Inf", "-1e-3"], Value::Null) else { panic!() };
        assert_eq!((&*values.lowest.labels, values.lowest.value), (r#"{n="2"}"#, -0.001));
        assert_eq!((&*values.highest.labels, values.highest.value, values.count), (r#"{n="1"}"#, f64::INFINITY, 3));
        let Answer::Values(scalar) = result("scalar", json!([1, "7"]), Value::Null) else { panic!() };
        assert_eq!((scalar.highest.value, scalar.doubt), (7.0, None));
    }

    #[test]
    fn a_nan_or_a_warning_casts_doubt_and_advice_does_not() {
        let doubt = |answer| if let Answer::Values(values) = answer { values.doubt } else { panic!() };
        assert!(doubt(vector(&["1", "NaN"], Value::Null)).unwrap().contains(r#"{n="1"} is NaN"#));
        assert!(doubt(vector(&["1"], json!(["a store is down"]))).unwrap().contains("a store is down"));
        assert_eq!(doubt(vector(&["1"], json!(["PromQL info: metric might not be a counter"]))), None);
    }

    #[test]
    fn whatever_is_no_number_has_words_of_its_own() {
        let error = |code, kind| reply(code, json!({"status": "error", "errorType": kind, "error": "why"}));
        let all = [
            (vector(&[], Value::Null), "Unknown(\"the result is empty"),
            (vector(&["NaN"], Value::Null), "is NaN"),
            (vector(&["many"], Value::Null), "cannot be read"),
            (result("matrix", json!([]), Value::Null), "Invalid(\"the query gives a range vector"),
            (result("string", json!([1, "a"]), Value::Null), "Invalid(\"the query gives a string"),
            (result("vector", json!([{"histogram": [1, {}]}]), Value::Null), "Invalid(\"the query gives a histogram"),
            (error(400, "bad_data"), "refuses the query: why"),
            (error(422, "execution"), "execution\\\": why"),
            (error(503, "timeout"), "timeout\\\": why"),
            (reply(302, json!({})), "no redirect is followed"),
            (reply(401, json!("a secret page")), "answers 401 Unauthorized\")"),
            (reply(200, json!("a secret page")), "as Prometheus does\")"),
        ];
        for (answer, words) in all {
            assert!(format!("{answer:?}").contains(words), "{answer:?} lacks {words}");
        }
    }
}
