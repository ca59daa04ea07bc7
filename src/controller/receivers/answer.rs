//! What a receiver's answer means.

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use crate::model::Receipt;

const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// The errors of Slack's incoming webhooks. Nothing else of a body is repeated, since an error page often quotes the URL.
const KNOWN_ERRORS: [&str; 12] = [
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_blocks",
    "invalid_payload",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_team",
    "no_text",
    "posting_to_general_channel_denied",
    "team_disabled",
];

pub fn receipt_of(status: StatusCode, headers: &HeaderMap, body: &[u8], now: Timestamp) -> Receipt {
    let known = KNOWN_ERRORS.iter().find(|error| error.as_bytes() == body.trim_ascii());
    let why = format!("it answered {status}{}", known.map(|error| format!(" ({error})")).unwrap_or_default());
    match status.as_u16() {
        200..300 => Receipt::Accepted,
        300..400 => Receipt::Failed(format!("{why}, and no redirect is followed; give the final URL").into(), None),
        400 | 413 | 422 => Receipt::Refused(why.into()),
        _ => Receipt::Failed(why.into(), retry_after(headers, now)),
    }
}

/// The header has seconds or a date.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Timestamp> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let pause = match text.parse() {
        Ok(seconds) => SignedDuration::from_secs(seconds),
        Err(_) => DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now),
    };
    now.checked_add(pause.clamp(SignedDuration::ZERO, LONGEST_PAUSE)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, retry_after: &str, body: &str) -> Receipt {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, retry_after.parse().unwrap())]);
        receipt_of(status.try_into().unwrap(), &headers, body.as_bytes(), "2027-01-04T08:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_pause_is_read_as_seconds_or_a_date_and_lasts_an_hour_at_most() {
        for (header, until) in [
            ("30", Some("2027-01-04T08:00:30Z")),
            ("Mon, 04 Jan 2027 08:02:00 GMT", Some("2027-01-04T08:02:00Z")),
            ("9223372036854775807", Some("2027-01-04T09:00:00Z")),
            ("-5", Some("2027-01-04T08:00:00Z")),
            ("soon", None),
        ] {
            let expected =
                Receipt::Failed("it answered 429 Too Many Requests".into(), until.map(|it| it.parse().unwrap()));
            assert_eq!(answer(429, header, ""), expected, "{header}");
        }
    }

    #[test]
    fn of_a_body_only_a_known_error_is_repeated() {
        assert_eq!(answer(204, "", ""), Receipt::Accepted);
        assert_eq!(
            answer(400, "", "invalid_blocks\n"),
            Receipt::Refused("it answered 400 Bad Request (invalid_blocks)".into())
        );
        assert_eq!(answer(404, "", "no /hook/secret here"), Receipt::Failed("it answered 404 Not Found".into(), None));
    }
}
