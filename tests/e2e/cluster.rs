//! The cluster itself, so that a fault in it is not taken for one in bylaw.

use crate::images::{NGINX, NGINX_GREETING, STAND_IN};
use crate::shell::{attempt, eventually};
use crate::user::Namespace;

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn a_pod_reaches_a_service_by_its_name() {
    let namespace = Namespace::create("cluster");
    namespace.kubectl(&format!("create deployment web --image={NGINX} --port=80"));
    namespace.kubectl("expose deployment web");
    namespace.kubectl(&format!("create deployment client --image={STAND_IN}"));

    let fetch = "exec deployment/client -- timeout 5 wget -q -O - http://web.cluster.svc";
    assert_eq!(eventually(|| attempt(&mut namespace.command(fetch), b"")), NGINX_GREETING);
}
