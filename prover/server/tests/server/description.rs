//! The OpenAPI description, against what the server does.

use std::sync::LazyLock;

use serde_json::Value;

use crate::client::Answer;
use crate::rig::{Rig, TEST};

static DESCRIPTION: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../openapi.json")).unwrap());

fn resolve(value: &Value) -> &Value {
    match value["$ref"].as_str() {
        Some(pointer) => DESCRIPTION.pointer(&pointer[1..]).expect(pointer),
        None => value,
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Checks that an answer is described: its status, its headers and every field of its body.
#[track_caller]
pub fn check(method: &str, target: &str, answer: &Answer) {
    let path: Vec<_> = target.split('?').next().unwrap().split('/').collect();
    let fits = |template: &str| {
        let mut pairs = template.split('/').zip(&path);
        template.split('/').count() == path.len()
            && pairs.all(|(wanted, found)| wanted == *found || wanted.starts_with('{'))
    };
    let context = format!("{method} {target}: {answer:?}");
    let Some((_, item)) = members(&DESCRIPTION["paths"]).find(|(template, _)| fits(template))
    else {
        return assert_eq!(answer.status, 404, "{context}");
    };
    let Some(operation) = item.get(method.to_lowercase()) else {
        return assert!(matches!(answer.status, 403 | 405), "{context}");
    };
    let response = resolve(&operation["responses"][answer.status.to_string()]);
    for (name, _) in members(&response["headers"]) {
        assert!(answer.headers.contains_key(&name.to_lowercase()), "no {name} in {context}");
    }
    let media_type = answer.headers["content-type"].split(';').next().unwrap();
    let content = response["content"].get(media_type).expect(&context);
    if let Some(schema) = content.get("schema") {
        assert!(conforms(&serde_json::from_str(&answer.text).unwrap(), schema), "{context}");
    }
}

fn conforms(value: &Value, schema: &Value) -> bool {
    let schema = resolve(schema);
    if let Some(options) = schema["anyOf"].as_array() {
        return options.iter().any(|option| conforms(value, option));
    }
    let allows = |name: &str| {
        let types = &schema["type"];
        types == name || types.as_array().is_some_and(|types| types.contains(&name.into()))
    };
    let is_listed = schema["enum"].as_array().is_none_or(|values| values.contains(value));
    match value {
        Value::Null => allows("null"),
        Value::Bool(_) => allows("boolean"),
        Value::Number(number) => allows("number") || (allows("integer") && number.is_u64()),
        Value::String(_) => allows("string") && is_listed,
        Value::Array(items) => {
            allows("array") && items.iter().all(|item| conforms(item, &schema["items"]))
        }
        Value::Object(fields) => {
            let mut required = schema["required"].as_array().into_iter().flatten();
            let has_all = required.all(|name| fields.contains_key(name.as_str().unwrap()));
            let are_known =
                |known: &Value| fields.iter().all(|(name, field)| conforms(field, &known[name]));
            allows("object") && has_all && schema.get("properties").is_none_or(are_known)
        }
    }
}

#[test]
fn each_route_takes_the_described_methods_and_no_other() {
    let rig = Rig::start();
    assert_eq!(rig.get("/openapi.json").json(200), *DESCRIPTION);
    let id = rig.submit(0);
    for (template, item) in members(&DESCRIPTION["paths"]) {
        let path = template.replace("{name}", "test").replace("{id}", &id);
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
            let body = if method == "POST" { TEST.witness(0) } else { Vec::new() };
            let status = rig.call(method, &path).send(&body).status;
            let is_described = item.get(method.to_lowercase()).is_some();
            assert_eq!(
                (status < 300, status == 405),
                (is_described, !is_described),
                "{method} {path}"
            );
        }
    }
    rig.get("/v2/keys").refuses(404, "/openapi.json lists them");
}
