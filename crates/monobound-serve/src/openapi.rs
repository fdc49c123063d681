//! The service in OpenAPI 3.1, with the model's own features as the schema of a row.

use monobound::data::Kind;
use monobound::recourse::Status;
use monobound::spec::Feature;
use monobound::{Decision, Spec};
use serde_json::{Value, json};

use crate::limits;

pub fn describe(spec: &Spec, most_rows: usize) -> Value {
    let rows = |most: usize| json!({ "type": "array", "maxItems": most, "items": schema("Row") });
    let array = |name: &str| json!({ "type": "array", "items": schema(name) });
    let parameter = |name: &str, about: &str, schema: Value| json!({ "name": name, "in": "query", "description": about, "schema": schema });

    let mut predict = operation("predict", "Score, bound and decide rows", array("Answer"));
    predict["requestBody"] = json!({ "required": true, "content": content(rows(most_rows)) });
    predict["parameters"] = json!([
        parameter("witness", "Adds lower:NAME and upper:NAME, the witnesses' values", json!({ "type": "boolean" })),
        parameter(
            "reasons",
            "Adds reason_1 to reason_N",
            json!({ "type": "integer", "minimum": 0, "maximum": limits::REASONS })
        ),
    ]);
    let explained = json!({ "oneOf": [schema("Explanation"), array("Explanation")] });
    let mut explain = operation("explain", "Say why rows got their answers", explained);
    let asked = json!({ "oneOf": [schema("Row"), rows(limits::EXPLAINED_ROWS)] });
    explain["requestBody"] = json!({ "required": true, "content": content(asked) });
    let mut recourse = operation("recourse", "Find the cheapest changes that would get rows approved", array("Plan"));
    recourse["requestBody"] = json!({ "required": true, "content": content(rows(limits::PLANS)) });
    let plans = json!({ "type": "integer", "minimum": 1, "maximum": monobound::limits::PLANS });
    recourse["parameters"] = json!([parameter("plans", "The most plans for a row", plans)]);
    let mut offer = operation("offer", "Find the least favourable value that would be approved", array("Offer"));
    offer["requestBody"] = predict["requestBody"].clone();
    offer["parameters"] =
        json!([parameter("feature", "An increasing or decreasing feature", json!({ "type": "string" }))]);
    offer["parameters"][0]["required"] = true.into();
    let get = |name, summary| json!({ "get": operation(name, summary, json!({ "type": "object" })) });
    let mut health = get("health", "Whether the service is up");
    health["get"]["security"] = json!([]);

    json!({
        "openapi": "3.1.0",
        "info": { "title": "monobound", "version": env!("CARGO_PKG_VERSION") },
        "security": [{}, { "token": [] }],
        "paths": {
            "/predict": { "post": predict },
            "/explain": { "post": explain },
            "/recourse": { "post": recourse },
            "/offer": { "post": offer },
            "/model": get("model", "The model's features, policy, reason codes and limits"),
            "/health": health,
            "/openapi.json": get("openapi", "This description"),
        },
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } }, "schemas": schemas(spec) },
    })
}

fn schemas(spec: &Spec) -> Value {
    let cell = |feature: &Feature| match feature.kind() {
        Kind::Number => json!({ "type": ["number", "null"] }),
        Kind::Text | Kind::Mixed => json!({ "type": ["string", "number", "boolean", "null"] }),
    };
    let cells: Value = spec.columns().map(|feature| (&feature.name, cell(feature))).collect();
    let names: Value = spec.columns().map(|feature| feature.name.as_str()).collect();
    let [number, text] = ["number", "string"].map(|kind| json!({ "type": [kind, "null"] }));
    let [flag, word] = ["boolean", "string"].map(|kind| json!({ "type": kind }));
    let error = json!({ "type": "string", "description": "Why the row could not be read" });
    json!({
        "Row": { "type": "object", "properties": cells, "required": names },
        "Answer": {
            "type": "object",
            "properties": {
                "mean": number, "variance": number, "confident": flag,
                "lower": number, "upper": number, "lower_exact": flag, "upper_exact": flag,
                "decision": { "enum": Decision::ALL }, "reason": text, "error": error, "fingerprint": word,
            },
            "patternProperties": { "^reason_[0-9]+$": text },
            "required": ["mean", "variance", "confident", "lower", "upper", "reason", "fingerprint"],
        },
        "Plan": {
            "type": "object",
            "description": "A line of `monobound recourse`, with to:NAME for each feature that has an action",
            "properties": {
                "row": { "type": "integer" }, "plan": { "type": "integer" }, "status": { "enum": Status::ALL },
                "cost": number, "exact": flag, "mean": number, "lower": number, "upper": number, "reason": text,
                "fingerprint": word,
            },
            "required": ["row", "plan", "status", "cost", "exact", "fingerprint"],
        },
        "Offer": {
            "type": "object",
            "properties": {
                "offer": { "type": ["number", "string", "null"] }, "mean": number, "lower": number, "upper": number,
                "reason": text, "fingerprint": word,
            },
            "required": ["offer", "fingerprint"],
        },
        "Explanation": {
            "type": "object",
            "description": "The fields of `monobound explain --json`, and its sentences as text",
            "properties": { "text": word, "error": error, "fingerprint": word },
            "required": ["fingerprint"],
        },
        "Refusal": { "type": "object", "properties": { "error": word }, "required": ["error"] },
    })
}

fn operation(name: &str, summary: &str, answer: Value) -> Value {
    let refused = "The request is malformed (400), lacks the token (401, 403), is too slow (408), too large (413) or \
                   compressed (415), or found the service busy or ran out of time (503)";
    json!({
        "operationId": name,
        "summary": summary,
        "responses": {
            "200": { "description": "The answer", "content": content(answer) },
            "default": { "description": refused, "content": content(schema("Refusal")) },
        },
    })
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn schema(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}
