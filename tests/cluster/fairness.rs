//! One rule that is slow or failing starves no other, and nor does one parent.

use crate::fixtures::*;
use crate::harness::*;
use crate::outages::through_proxy;

/// Far more than there are workers.
const WIDGETS: usize = 100;

fn two_rules() -> World {
    let world = World::new();
    world.widget_rule(CONFIG);
    world.rule("gadget.yaml", &gadget_rule());
    world
}

fn add_widgets(world: &World) {
    for number in 0..WIDGETS {
        world.widget(&format!("w{number}"), "");
    }
}

#[test]
fn a_rule_whose_requests_hang_on_every_worker_starves_no_other() {
    let world = two_rules();
    let proxy = world.proxy();
    proxy.inject(|call| (call.is_write() && call.path.contains("/configmaps/w")).then_some(Fault::Hang));
    let engine = world.engine().through(&proxy).args("--request-timeout 1h --max-concurrent-reconciles 4").start();
    add_widgets(&world);
    until("every worker to hang", || proxy.injected().len() >= 4);
    world.apply(GADGET);
    world.ready("gadget/g");
    assert!(engine.metric("bylaw_queue_depth", &[]) > 0.0);
}

#[test]
fn parents_whose_requests_hang_on_every_worker_starve_no_other_of_their_rule() {
    let (world, proxy, engine) = through_proxy("--request-timeout 1h --max-concurrent-reconciles 4");
    proxy.inject(|call| (call.is_write() && call.path.contains("/configmaps/w")).then_some(Fault::Hang));
    (0..12).for_each(|number| drop(world.widget(&format!("w{number}"), "")));
    until("every worker to hang", || proxy.injected().len() >= 4);
    let child = world.get("configmap/a");
    world.delete("configmap/a");
    world.replaced("configmap/a", &child);
    world.widget("new", "");
    world.ready("widget/new");
    assert!(engine.metric("bylaw_queue_running", &[]) <= 4.0);
    assert_eq!(engine.logged("go first"), 0, "giving way was reported as a failure");

    proxy.heal();
    proxy.cut();
    (0..12).for_each(|number| drop(world.ready(&format!("widget/w{number}"))));
}

#[test]
fn a_rule_past_the_limit_on_work_stalls_its_own_parents_and_starves_no_other() {
    let world = two_rules();
    let engine = world.run();
    add_widgets(&world);
    until("every Widget", || engine.metric("bylaw_parents", &[r#"state="ready""#]) == WIDGETS as f64);
    let child = world.get("configmap/w0");

    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let vars = format!("{CONFIG}vars: {{a: '{endless}'}}");
    engine.reload(|| world.widget_rule(&vars));
    world.apply(GADGET);
    world.ready("gadget/g");
    let stalled = engine.metric("bylaw_parents", &[r#"state="stalled""#]);
    assert!(stalled < WIDGETS as f64, "the Gadget waited for every Widget");

    world.stalled("widget/w0", "RenderFailed", &["limit on work", "widget.yaml"]);
    assert_eq!(world.get("configmap/w0"), child);
}
