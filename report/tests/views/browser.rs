//! The pages in a real browser.

use monitor_model::printable;
use monitor_report::comparison_html;
use serde_json::{Value, json};

use crate::chromium::Chromium;
use crate::hostile::{NAME, hostile};
use crate::incident::{fix_of, review};
use crate::rendered::{html, svg};

const NONE: [Value; 0] = [];

/// The width of the first such box, in percent of its graph.
fn width(browser: &mut Chromium, class: &str) -> Value {
    browser.evaluate(&format!(
        "{{ const it = document.querySelector('g.{class} rect');
            Math.round(100 * it.getBoundingClientRect().width / it.ownerSVGElement.width.baseVal.value) }}"
    ))
}

fn text(browser: &mut Chromium, selector: &str) -> Value {
    browser.evaluate(&format!("document.querySelector('{selector}').textContent"))
}

#[test]
fn the_flame_graph_zooms_and_searches_by_mouse_and_keyboard() {
    let Some(mut browser) = Chromium::start() else { return };
    browser.open("report.html", &html(&review()));
    assert_eq!(width(&mut browser, "culprit"), 70);
    browser.click("g.culprit rect");
    assert_eq!(width(&mut browser, "culprit"), 100);
    browser.press("ArrowDown");
    browser.press("ArrowRight");
    assert_eq!(text(&mut browser, ".details"), "JSON.parse (420.0 ms, 14.0%)");
    browser.press("Escape");
    assert_eq!(width(&mut browser, "culprit"), 70);
    for key in ["ArrowDown"; 5].into_iter().chain(["Enter"]) {
        browser.press(key);
    }
    assert_eq!(width(&mut browser, "culprit"), 100);
    browser.click(".reset");
    assert_eq!(width(&mut browser, "culprit"), 70);

    browser.click("g.filler rect");
    browser.press("/");
    browser.call("Input.insertText", json!({"text": "json."}));
    assert_eq!(text(&mut browser, "output"), "63.0% matched");
    assert_eq!(browser.evaluate("document.querySelectorAll('.match').length"), 2);
    assert_eq!(browser.complaints(), NONE);

    let (comparison, [before, after]) = fix_of("renderCatalog");
    browser.open("diff.html", &comparison_html(&comparison, &before, &after).unwrap());
    browser.click("g.fell rect");
    assert_eq!(width(&mut browser, "fell"), 100);
    assert_eq!(browser.complaints(), NONE);

    browser.open("flame.svg", &svg(&review()));
    browser.evaluate("new Promise((done) => setTimeout(done))");
    browser.click("g.culprit rect");
    assert_eq!(width(&mut browser, "culprit"), 100);
    assert_eq!(browser.complaints(), NONE);
}

#[test]
fn a_hostile_page_is_text_that_fits_a_phone_in_light_and_dark() {
    let Some(mut browser) = Chromium::start() else { return };
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.open("report.html", &html(&hostile()));
    assert_eq!(text(&mut browser, ".where .func"), *printable(NAME));
    assert_eq!(
        browser.evaluate("[document.images.length, document.documentElement.scrollWidth]"),
        json!([0, 360])
    );
    let [light, dark] = ["light", "dark"].map(|scheme| {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(light, dark);
    assert_eq!(browser.complaints(), NONE);

    // Were a script to slip in, the policy would stop it, and that would be heard.
    let injected = html(&review()).replace("<main>", "<main><script>window.ran = true</script>");
    browser.open("injected.html", &injected);
    assert_eq!((browser.evaluate("window.ran"), browser.complaints().len()), (Value::Null, 1));
}
