//! The configuration file.

use std::fs;
use std::time::Duration;

use lockstep_server::Config;
use tempfile::TempDir;

fn read(text: impl AsRef<[u8]>) -> (TempDir, Result<Config, String>) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("server.toml");
    fs::write(&path, text).unwrap();
    (folder, Config::open(path).map_err(|error| error.to_string()))
}

#[test]
fn the_manuals_example_is_read_in_any_spelling() {
    let manual = include_str!("../../../../docs/server.md");
    let text = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n").replace(" = ", "\t="));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let quoted = text.replace("1000", "\"0x3e8\"").replace("86400", "\"86400\"");
    let quoted = quoted.replace("32GiB", "0x800000000").replace("= 60", "= \"60.0\"");
    for text in [text.as_bytes(), windows.as_bytes(), &utf16, quoted.as_bytes()] {
        let (folder, config) = read(text);
        let config = config.unwrap();
        assert_eq!(config.keys, Some(folder.path().join("keys")));
        assert_eq!(
            (config.listen.to_string(), config.queue_jobs.get()),
            ("0.0.0.0:8080".into(), 1000)
        );
        assert_eq!(config.result_lifetime, Duration::from_secs(86400));
        assert_eq!(config.engine.devices, ["cuda:0", "cuda:1"]);
        assert_eq!(config.engine.host_memory, Some(32 << 30));
        assert_eq!(config.generator.time, Duration::from_secs(60));
    }
}

#[test]
fn an_empty_file_gives_the_defaults() {
    assert_eq!(format!("{:?}", read("").1.unwrap()), format!("{:?}", Config::default()));
    assert_eq!(Config::default().listen.to_string(), "127.0.0.1:8080");
}

#[test]
fn an_unknown_or_mistyped_setting_is_named_with_its_line() {
    for (text, expected) in [
        ("\n\nqueue_job = 3", "line 3: unknown setting `queue_job`, expected one of"),
        ("[engine]\r\nhuge_page = true", "line 2: unknown setting `huge_page`"),
        ("# é\n[engin]\n", "line 2: unknown setting `engin`"),
        ("queue_jobs = \"many\"", "line 1: `queue_jobs`: expected a whole number above 0"),
        ("queue_jobs = 0", "line 1: `queue_jobs`: expected a whole number above 0"),
        ("queue_jobs = 9223372036854775808", "line 1: `queue_jobs`: the number is too large"),
        ("body_memory = 99999999999999999999", "line 1: `body_memory`: the number is too large"),
        ("nats.attempts = \"0x100000000\"", "line 1: `attempts`: the number is too large"),
        ("result_seconds = \"1h\"", "line 1: `result_seconds`: expected a number of seconds"),
        ("drain_seconds = nan", "line 1: `drain_seconds`: expected a number of seconds"),
        ("[engine]\nhost_memory = \"lots\"", "line 2: `host_memory`: expected a size"),
        ("[engine]\nhost_memory = -1", "line 2: `host_memory`: expected a size"),
        ("engine = { timestamps = true, huge_pages = 1 }", "line 1: `huge_pages`: invalid type"),
        ("[engine]\ndevices = [\n  \"cpu\",\n  1,\n]", "line 4: `devices`: invalid type"),
        ("[listen]\nport = 1", "line 1: `listen`: invalid type"),
        ("engine = 3", "line 1: `engine`: invalid type"),
        ("listen = \"8080\"", "line 1: `listen`: \"8080\" is not an address with a port"),
        ("keys = \"a\"\nkeys = \"b\"", "line 2: `keys`: duplicate key"),
        (
            "keys =\u{a0}\"a\"",
            "line 1: `keys`: missing opening quote, expected `\"` (the line has a no",
        ),
        ("keys = /srv/keys", "line 1: `keys`: "),
        ("token = 987654321", "line 1: `token`: a token must be a string"),
        ("token = \"987654321", "line 1: `token`: "),
        ("tokn = \"987654321\"", "line 1: unknown setting `tokn`"),
    ] {
        let error = read(text).1.unwrap_err();
        assert!(error.contains(&format!("server.toml, {expected}")), "{text:?} gives {error:?}");
        assert!(!error.contains("987654321"), "{error}");
    }
}
