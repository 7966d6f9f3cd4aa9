//! Tokens, and the guard against other sites' pages.

use std::fs;
use std::net::Ipv4Addr;

use lockstep_server::Token;

use crate::rig::{JOBS, PROVE, Rig, TEST};

#[test]
fn a_token_guards_all_but_health_the_description_and_the_empty_page() {
    let rig = Rig::with(|config| config.token = Some(Token::new("s3cret").unwrap()));
    assert!(!format!("{:?}", rig.config).contains("s3cret"));
    let witness = TEST.witness(0);
    let id = rig.post(JOBS).header("Authorization", "Bearer s3cret").send(&witness).id();
    let job = &*format!("/v1/jobs/{id}");
    let reads = ["/v1/keys", "/v1/overview", "/metrics", job].map(|path| ("GET", path));
    for (method, path) in
        reads.into_iter().chain([("DELETE", job), ("POST", JOBS), ("POST", PROVE)])
    {
        let body = if method == "POST" { &witness[..] } else { &[] };
        let answer = rig.call(method, path).send(body);
        answer.refuses(401, "Authorization: Bearer");
        assert_eq!(answer.headers["www-authenticate"], "Bearer");
        for wrong in ["Bearer s3cre", "Bearer s3cret2", "Bearer", "Basic s3cret", "s3cret"] {
            assert_eq!(
                rig.call(method, path).header("Authorization", wrong).send(body).status,
                401
            );
        }
        let call = rig.call(method, path).header("Host", "prover.example");
        assert!(call.header("Authorization", "bearer s3cret").send(body).status < 300);
    }
    for path in ["/healthz", "/openapi.json", "/", "/page.js", "/page.css"] {
        assert_eq!(rig.get(path).status, 200);
    }
}

#[test]
fn an_address_beyond_loopback_needs_a_token() {
    let mut rig = Rig::start();
    assert!(rig.address.ip().is_loopback());
    rig.server = None;
    rig.config.listen.set_ip(Ipv4Addr::UNSPECIFIED.into());
    assert!(rig.another().unwrap_err().to_string().contains("needs a bearer token"));
    rig.config.token_file = Some(rig.path("token"));
    assert!(rig.another().unwrap_err().to_string().contains("token: cannot read it"));
    fs::write(rig.path("token"), " \n").unwrap();
    assert!(rig.another().unwrap_err().to_string().contains("not empty"));

    fs::write(rig.path("token"), "\u{feff}s3cret\r\n").unwrap();
    rig.restart();
    rig.address.set_ip(Ipv4Addr::LOCALHOST.into());
    assert_eq!(rig.get("/v1/keys").status, 401);
    rig.call("GET", "/v1/keys").header("Authorization", "Bearer s3cret").answer().json(200);
}

#[test]
fn without_a_token_no_other_site_is_served() {
    let rig = Rig::start();
    let (port, witness) = (rig.address.port(), TEST.witness(0));
    for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example", ""] {
        let host = format!("{host}:{port}");
        let call = rig.post(JOBS).header("Host", &host).header("Origin", format!("http://{host}"));
        call.send(&witness).refuses(403, "Host");
        rig.call("GET", "/").header("Host", host).answer().refuses(403, "Host");
    }
    for origin in ["http://site.example", "null", "http://127.0.0.1:1", "http://127.0.0.1"] {
        rig.call("POST", JOBS).header("Origin", origin).send(&witness).refuses(403, "origin");
        assert_eq!(rig.call("OPTIONS", JOBS).header("Origin", origin).answer().status, 403);
    }
    assert!(rig.stored().is_empty());
    for host in ["localhost", "LOCALHOST", "127.0.0.1", "[::1]"] {
        let host = format!("{host}:{port}");
        rig.post(JOBS)
            .header("Origin", format!("http://{host}"))
            .header("Host", host)
            .send(&witness)
            .id();
    }
}
