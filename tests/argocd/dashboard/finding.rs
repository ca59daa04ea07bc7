//! From the front page to a broken Application, with the keyboard.

use serde_json::json;

use super::screenshots::keep;
use crate::cli_reading::{assert_has, report};
use crate::lab::{self, Browser, ENTER, ESCAPE, Json, TAB};

fn focused(browser: &Browser) -> String {
    browser.texts(":focus").concat()
}

#[track_caller]
fn tab_to(browser: &Browser, text: &str) {
    let is_reached = (0..40).any(|_| {
        browser.press(TAB);
        focused(browser).contains(text)
    });
    assert!(is_reached, "Tab does not reach {text:?}");
}

#[test]
fn the_front_page_leads_to_a_broken_application_and_the_picture_picks_out_what_it_holds() {
    let lab = lab::shared();
    let calm = lab.named_scene("a-calm", &[("only", &["docs"])]);
    let members: [(&str, &[&str]); 5] =
        [("db", &[]), ("cache", &[]), ("web", &["db"]), ("worker", &["db", "cache"]), ("mailer", &["worker"])];
    let scene = lab.graph_scene("site", &members);
    calm.install();
    let scene = scene.installed();
    calm.wait(1);
    let [site, cache, web, worker, mailer] = ["site", "cache", "web", "worker", "mailer"].map(|name| lab.name(name));
    let command = lab.wavegate(&["dashboard", "--argocd-url", "https://argocd.example.com/"]);
    let (dashboard, browser) = (lab.dashboard(command), lab.browser());
    browser.open(&dashboard.url);
    browser.wait_text("h1", "Gates");
    assert_eq!(browser.url(), format!("{}/", dashboard.origin), "the token has left the address");

    // The tests beside this one have gates too.
    browser.press(&format!("/{}", lab.name("")));
    browser.wait_text("#applications", &mailer);
    scene.repo.write(&format!("{cache}/broken.json"), &json!({"kind": "<b>ConfigMap</b>"}));
    let second = scene.commit(2);
    scene.notify_all();
    browser.wait_text(".gates li", &format!("Look at argocd/{cache}"));
    browser.wait_text("section:has(.gates .broken)", "Needs a person");
    assert_eq!(browser.texts(".gates .name"), [&site, calm.gate.name()].map(|name| format!("argocd/{name}")));
    assert_eq!(browser.script("return document.activeElement.value"), lab.name(""), "an update leaves typing alone");
    keep(&browser, "gates");

    tab_to(&browser, &format!("argocd/{cache}"));
    browser.press(ENTER);
    let root = browser.wait_text(".chain .root", &cache);
    assert_has(&root, &[report(&lab, &["why", &cache]).text("/chain/0/reason")]);
    let link = browser.script("return document.querySelector('a[target=_blank]').href");
    assert_eq!(link, format!("https://argocd.example.com/applications/argocd/{cache}"));
    keep(&browser, "broken-application");

    tab_to(&browser, &format!("argocd/{site}"));
    browser.press(ENTER);
    browser.wait_text(".node.healthy", &web);
    browser.wait_text(".node.root.broken", &cache);
    lab.wait("only what the broken one holds to be on the path", || {
        browser.texts(".node.on-path .name") == [cache.as_str(), &worker, &mailer]
    });
    assert_eq!(browser.texts(".edge.on-path").len(), 2);
    assert_eq!(browser.texts(".node.root .sign"), ["✕"], "its state needs no colour");
    let ground = || browser.script("return getComputedStyle(document.documentElement).backgroundColor");
    browser.prefer("dark");
    assert_eq!(ground(), "rgb(18, 21, 27)");
    keep(&browser, "graph-dark");
    browser.prefer("light");
    assert_eq!(ground(), "rgb(246, 247, 249)");
    keep(&browser, "graph");

    browser.click(".states a", "waiting");
    browser.wait_text("#applications h2", "2 of 5");
    browser.click("#applications h2 a", "Clear");
    browser.wait_text("#applications h2", "Applications 5");
    browser.press("/MAIL");
    browser.wait_text("footer", "q=MAIL");
    browser.press(ENTER);
    assert_eq!(focused(&browser), mailer);
    let shared = browser.url();
    assert_eq!(shared, format!("{}/gates/argocd/{site}?q=MAIL", dashboard.origin));
    browser.reload();
    browser.wait_text(".picked", &mailer);
    browser.press(&format!("/{ESCAPE}"));
    browser.wait_gone(".picked");

    let colleagues = lab.dashboard(lab.wavegate(&["dashboard", &shared]));
    browser.open(&colleagues.url);
    browser.wait_text(".picked", &mailer);
    tab_to(&browser, &format!("argocd/{mailer}"));
    assert_eq!(browser.texts(".picture :focus").len(), 1);
    browser.press(ENTER);
    browser.wait_text(".chain .root", &cache);
    let chain = report(&lab, &["why", &mailer]);
    let names: Vec<&str> = chain.items("/chain").iter().map(|link| link.text("/application")).collect();
    assert_eq!(browser.texts(".chain strong"), names);
    assert_has(&browser.wait_text("#revisions", "In Git"), &[&format!("In Git {} OutOfSync", &second[..7])]);
    browser.resize(1280, 1200);
    keep(&browser, "held-application");
    let suspensions = || lab.get(&scene.gate_path())["metadata"]["annotations"]["wavegate.io/suspend"].take();
    let of_mailer = json!([{"by": "admin", "applications": [format!("argocd/{mailer}")]}]).to_string();
    for (verb, outcome, left) in [("Suspend", "Suspended in", json!(of_mailer)), ("Resume", "Resumed in", json!(null))]
    {
        browser.click("a.button", verb);
        browser.click("form button", verb);
        browser.wait_text("#outcome", &format!("{outcome} argocd/{site}: argocd/{mailer}"));
        assert_eq!(suspensions(), left);
        browser.open(&format!("{}/applications/argocd/{mailer}", colleagues.origin));
    }
    browser.wait_text(".picked", &mailer);
    browser.resize(420, 900);
    assert_eq!(browser.script("return document.documentElement.scrollWidth <= innerWidth"), true);
    keep(&browser, "narrow");
    assert_eq!(browser.errors(), [""; 0]);
}
