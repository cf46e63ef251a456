//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::{Api, Process, eventually, free_port};
use tokio::sync::{Mutex, MutexGuard};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// A browser takes much memory, so the tests take turns.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Browser {
    driver: Api,
    session: String,
    site: String,
    process: Process,
    _profile: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub async fn on(site: &Api) -> Self {
        let (turn, port, profile) = (TURN.lock().await, free_port(), TempDir::new().unwrap());
        let mut command = Process::command("chromedriver");
        command.arg(format!("--port={port}")).env("TMPDIR", profile.path()).process_group(0);
        let (process, driver) = (Process::spawn(command), Api::new(format!("127.0.0.1:{port}")));
        driver.answers("/status").await;
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1360,900",
        ];
        // Chromium's sandbox does not start as root.
        if profile.path().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox");
        }
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let mut browser = Self {
            driver,
            session: "/session".into(),
            site: site.base.clone(),
            process,
            _profile: profile,
            _turn: turn,
        };
        let session = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn try_call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let request = self.driver.request(Method::POST, &format!("{}{path}", self.session));
        let (status, mut answer) = Api::send(request.json(&body)).await;
        if status == 200 { Ok(answer["value"].take()) } else { Err(answer) }
    }

    pub async fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, body).await.unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Goes to a page, such as `runs/ID`.
    pub async fn open(&self, page: &str) {
        self.call("/url", json!({"url": format!("{}/#/{page}", self.site)})).await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.call("/execute/sync", script).await
    }

    pub async fn until(&self, condition: &str) {
        eventually(condition, async || (self.evaluate(condition).await == true).then_some(()))
            .await;
    }

    /// Waits until something that the selector matches shows the text.
    pub async fn sees(&self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        let all = format!("[...document.querySelectorAll({selector})]");
        self.until(&format!("{all}.some(it => (it.innerText ?? it.textContent).includes({text}))"))
            .await;
    }

    /// Does something to an element, once it is there and within reach.
    async fn act(&self, selector: &str, action: &str, body: Value) {
        let attempt = async || {
            let query = json!({"using": "css selector", "value": selector});
            let element = self.try_call("/element", query).await.ok()?;
            let path = format!("/element/{}/{action}", element[ELEMENT].as_str()?);
            self.try_call(&path, body.clone()).await.ok()
        };
        eventually(&format!("{action} on {selector}"), attempt).await;
    }

    pub async fn click(&self, selector: &str) {
        self.act(&format!("{selector}:not(:disabled)"), "click", json!({})).await;
    }

    /// Replaces a control's text.
    pub async fn enter(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({})).await;
        self.act(selector, "value", json!({"text": text})).await;
    }

    /// Types at whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions: Vec<Value> = keys.chars().flat_map(stroke).collect();
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.call("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Presses Tab until what the selector matches has the focus.
    pub async fn tab_to(&self, selector: &str) {
        let has_focus = format!("document.activeElement.matches({})", json!(selector));
        let step = async || {
            self.press(TAB).await;
            (self.evaluate(&has_focus).await == true).then_some(())
        };
        eventually(&format!("Tab to reach {selector}"), step).await;
    }

    /// Chromium logs every refused request, so a test names the statuses that it provoked.
    pub async fn assert_quiet_console(&self, provoked: &[u16]) {
        let log = self.call("/se/log", json!({"type": "browser"})).await;
        let is_provoked = |line: &Value| {
            let names =
                |status| line["message"].to_string().contains(&format!("status of {status}"));
            line["source"] == "network" && provoked.iter().any(names)
        };
        let is_fault = |line: &&Value| line["level"] == "SEVERE" || line["level"] == "WARNING";
        let lines = log.as_array().unwrap().iter().filter(is_fault);
        let faults: Vec<_> = lines.filter(|line| !is_provoked(line)).collect();
        assert!(faults.is_empty(), "the console has {faults:#?}");
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver, whose process group it shares.
    fn drop(&mut self) {
        let kill = format!("kill -KILL -{}", self.process.id());
        let _ = Process::command("sh").args(["-c", &kill]).status();
    }
}
