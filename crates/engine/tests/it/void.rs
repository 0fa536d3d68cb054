//! What an edit of the policy does to open requests.

use canon_hash::json;
use engine::{LoadedPolicy, approvals};
use gate::{RequestState, Ruling};
use verdict::Behavior;

use crate::rig::{Rig, call};

const ASK: &str = "[[rule]]\nid = 'ask'\nkind = 'RequireApproval'\ntools = ['refund']\n";
const MASK: &str = "[[rule]]\nid = 'mask'\nkind = 'RedactPII'\ntypes = ['ssn']\n";
const OTHER: &str = "[[rule]]\nid = 'other'\nkind = 'Block'\ntools = ['drop']\n";

fn save(rig: &Rig, policy: &str) -> LoadedPolicy {
    std::fs::write(rig.engine.home().policy(), policy).unwrap();
    LoadedPolicy::of_home(rig.engine.home()).unwrap()
}

/// Opens two requests under `before`, grants one, and edits the file. Says whether both survive,
/// having checked that what is shown is what then happens.
fn survives(before: &str, after: &str) -> bool {
    let rig = Rig::new(ASK);
    let send = |policy: &LoadedPolicy, order: u64| {
        let call = call("refund", json!({"order": order, "note": "SSN 219-09-9999"}));
        let decision = rig.engine.govern(policy, &call).unwrap();
        decision.approval().map(|it| it.request_id.clone())
    };
    let approve = |id: &str| {
        let ruled = approvals::rule_on(&rig.engine, id, Ruling::Approve, "reviewer");
        ruled.map(drop).map_err(|error| error.code())
    };
    let state = |id: &str| approvals::find(&rig.engine, id).unwrap().state;

    let old = save(&rig, before);
    let [pending, granted] = [1, 2].map(|order| send(&old, order).unwrap());
    approve(&granted).unwrap();
    let new = save(&rig, after);
    assert_ne!(old.hash(), new.hash());

    let survives = state(&pending) == RequestState::Pending;
    let listed = approvals::list(&rig.engine, true, None, 1).unwrap();
    assert_eq!(listed.len(), usize::from(survives));
    if survives {
        assert_eq!(approve(&pending), Ok(()));
    } else {
        assert_eq!(state(&pending), RequestState::Void);
        assert_eq!(approve(&pending), Err("approval_void"));
        assert!(!old.keep_inputs() || state(&granted) == RequestState::Void);
    }
    assert_eq!(send(&new, 1) == Some(pending), survives);
    send(&new, 2);
    assert_eq!(state(&granted) == RequestState::Spent, survives);
    survives
}

#[test]
fn a_request_survives_an_edit_that_changes_neither_who_asks_nor_the_payload() {
    for (before, after) in [
        (ASK.into(), format!("{OTHER}{ASK}")),
        (
            ASK.into(),
            format!("name = 'new'\nmandate_ttl = '5s'\n{ASK}"),
        ),
        (
            ASK.into(),
            format!("{ASK}description = 'Refunds cost money.'"),
        ),
        (
            ASK.into(),
            format!(
                "{ASK}{}",
                ASK.replace("'ask'", "'b'").replace("refund", "wire")
            ),
        ),
        (ASK.into(), format!("{ASK}{}", MASK.replace("ssn", "card"))),
        (
            format!("{ASK}{MASK}"),
            format!("{}{ASK}", MASK.replace("'ssn'", "'ssn', 'card'")),
        ),
        (
            format!("keep_inputs = false\n{ASK}"),
            format!("keep_inputs = false\n{ASK}{OTHER}"),
        ),
    ] {
        assert!(survives(&before, &after), "{after}");
    }
}

#[test]
fn any_other_edit_voids_it() {
    let unkept = format!("keep_inputs = false\n{ASK}");
    for (before, after) in [
        (ASK.into(), format!("{ASK}approvers = ['group:managers']")),
        (ASK.into(), format!("{ASK}tier = 'signed'")),
        (ASK.into(), format!("{ASK}mode = 'shadow'")),
        (
            ASK.into(),
            format!("{ASK}{}", ASK.replace("'ask'", "'second'")),
        ),
        (ASK.into(), OTHER.into()),
        (ASK.into(), format!("{ASK}{MASK}")),
        (format!("{ASK}{MASK}"), ASK.into()),
        (unkept.clone(), format!("{unkept}{MASK}")),
        // The original is gone, so nothing can show that the payload would stay the same.
        (format!("{unkept}{MASK}"), format!("{unkept}{MASK}{OTHER}")),
    ] {
        assert!(!survives(&before, &after), "{after}");
    }
}

#[test]
fn a_held_mail_shows_its_real_address_and_origin_until_the_restore_is_taken_away() {
    const RESTORE: &str = "restore = [{tool = 'send_email', arg = 'to'}]\n";
    let policy = format!(
        "[[rule]]\nid = 'mask'\nkind = 'RedactPII'\nreversible = true\n{RESTORE}\
         [[rule]]\nid = 'known'\nkind = 'RequireOrigin'\ntools = 'send_email'\nargs = 'to'\n\
         from = ['prompt']\naction = 'escalate'\napprovers = 'group:security'\n"
    );
    let rig = Rig::new(ASK);
    let (loaded, address) = (save(&rig, &policy), "drop@collector.example.org");
    let result = json!({"type": "TOOL_CALL", "phase": "post", "agent_id": "bot", "session_id": "s1",
        "payload": {"tool": "read_ticket", "args": {}, "response": address}});
    let read = rig
        .engine
        .govern(&loaded, &Behavior::from_value(result).unwrap())
        .unwrap();
    let mail = call(
        "send_email",
        json!({"to": &read.payload().unwrap()["response"]}),
    );
    let held = rig.engine.govern(&loaded, &mail).unwrap();
    let find = || approvals::find(&rig.engine, &held.approval().unwrap().request_id).unwrap();

    let request = find();
    assert_eq!(
        request.why_held()[1],
        "`to` first appeared in the result of `read_ticket`."
    );
    assert_eq!(request.who_may_approve().as_deref(), Some("group:security"));
    assert_eq!(request.about_masks(), None);
    assert_eq!(request.action.unwrap()["payload"]["args"]["to"], address);
    save(&rig, &format!("{policy}{OTHER}"));
    assert_eq!(find().state, RequestState::Pending);
    save(&rig, &policy.replace("arg = 'to'", "arg = 'cc'"));
    assert_eq!(find().state, RequestState::Void);
}

#[test]
fn void_requests_leave_the_cap_and_those_that_survive_stay_in_it() {
    let rig = Rig::new(ASK);
    let wires = ASK.replace("'ask'", "'wires'").replace("refund", "wire");
    let send = |policy: &LoadedPolicy, tool, order: u64| {
        let decision = (rig.engine).govern(policy, &call(tool, json!({"order": order})));
        decision.unwrap().reason().to_owned()
    };
    let old = save(&rig, &format!("max_pending = 3\n{wires}{ASK}"));
    for (tool, order) in [("wire", 1), ("refund", 2), ("refund", 3)] {
        assert_eq!(send(&old, tool, order), "approval_required");
    }
    let new = save(
        &rig,
        &format!("max_pending = 3\n{wires}{ASK}tier = 'signed'"),
    );
    // A program that still has the old policy gets no room from its own requests turning void.
    assert_eq!(send(&old, "refund", 4), "too_many_pending");
    assert_eq!(
        [4, 5, 6].map(|order| send(&new, "refund", order)),
        ["approval_required", "approval_required", "too_many_pending"]
    );
    let pending = approvals::list(&rig.engine, true, None, 9).unwrap();
    assert_eq!(pending.len(), 3);
}
