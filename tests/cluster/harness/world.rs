//! One test's namespace, API group, users and folder of rules.

use bylaw::sandbox::{self, Access, Audit, Options, Request, Sandbox};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use tokio::runtime::Runtime;

/// Carries the harness's own requests and its proxies.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Never dropped: a sandbox stops by itself when its process ends.
static SHARED: LazyLock<Result<Arc<Sandbox>, String>> = LazyLock::new(|| start(Options::default()));

fn start(options: Options) -> Result<Arc<Sandbox>, String> {
    Sandbox::start(Options { audit: true, ..options }).map(Arc::new).map_err(|error| format!("{error:#}"))
}

pub(super) fn next_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

pub struct World {
    pub sandbox: Arc<Sandbox>,
    /// Unique to this world. It is the name of its namespace and of its Widget rule.
    pub id: String,
    pub group: String,
    /// For the test's files. The rules are in `rules` below it.
    pub folder: PathBuf,
    pub(super) client: kube::Client,
}

impl World {
    #[expect(clippy::new_without_default, reason = "it may start a control plane")]
    pub fn new() -> Self {
        Self::on(SHARED.clone())
    }

    /// On a control plane of its own, for a test that would disturb others.
    pub fn alone(options: Options) -> Self {
        Self::on(start(options))
    }

    /// Alone with an API server: no controllers, no node.
    pub fn bare() -> Self {
        Self::alone(Options { controllers: Vec::new(), stand_in_node: false, ..Options::default() })
    }

    /// Deleting a namespace goes through every kind, which takes minutes among the other tests' CRDs.
    pub fn for_deleting_a_namespace() -> Self {
        Self::alone(Options::default())
    }

    fn on(sandbox: Result<Arc<Sandbox>, String>) -> Self {
        let sandbox = sandbox.unwrap_or_else(|error| panic!("this test needs a control plane: {error}"));
        let id = format!("t{:04}", next_number());
        let folder = sandbox.folder().join(&id);
        fs::create_dir_all(folder.join("rules")).unwrap();
        let client = RUNTIME.block_on(sandbox::client(&sandbox.kubeconfig())).unwrap();
        let world = Self { sandbox, group: format!("{id}.test.example"), id, folder, client };
        world.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}");
        world
    }

    /// Makes a second namespace, `$NS-suffix`.
    pub fn add_namespace(&self, suffix: &str) {
        self.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: $NS-{suffix}}}}}"));
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.id).replace("$ID", &self.id).replace("$GROUP", &self.group)
    }

    pub fn rules(&self) -> PathBuf {
        self.folder.join("rules")
    }

    /// Puts a file in the rules folder, in one step.
    pub fn rule(&self, file: &str, text: &str) {
        let (draft, path) = (self.folder.join("draft"), self.rules().join(file));
        fs::write(&draft, self.fill(text)).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// A whole rule for this world's Widget kind, given all but its `name` and `watch`.
    pub fn widget_rule_text(&self, body: &str) -> String {
        self.fill(&format!("name: $ID\nwatch: {{apiVersion: $GROUP/v1, kind: Widget}}\n{body}\n"))
    }

    /// Writes [`Self::widget_rule_text`] to `widget.yaml`.
    pub fn widget_rule(&self, body: &str) {
        self.rule("widget.yaml", &self.widget_rule_text(body));
    }

    /// Real kubectl as the administrator, in this world's namespace. Arguments are split at spaces.
    pub fn kubectl_command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.kubectl();
        command.current_dir(repository("")).env("KUBECACHEDIR", self.folder.join("kubectl-cache"));
        command.args(["--namespace", &self.id]).args(self.fill(arguments).split_whitespace());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        succeed(&mut self.kubectl_command(arguments))
    }

    /// `kubectl apply`, which is a client-side apply.
    #[track_caller]
    pub fn kubectl_apply(&self, yaml: &str) {
        let file = self.folder.join("applied.yaml");
        fs::write(&file, self.fill(yaml)).unwrap();
        succeed(self.kubectl_command("apply -f").arg(file));
    }

    /// The binary under test, in this world's folder, so that `--rules` defaults to this world's rules. It acts as
    /// the administrator, and takes no setting from the environment that the tests run in.
    pub fn bylaw(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        command.args(self.fill(arguments).split_whitespace()).current_dir(&self.folder);
        command.env_clear().env("HOME", &self.folder).env("KUBECONFIG", self.sandbox.kubeconfig());
        command
    }

    /// A new user, whose requests are counted apart from all others.
    pub fn user(&self, access: Access) -> User {
        let name = format!("{}-user-{}", self.id, next_number());
        let kubeconfig = self.sandbox.add_user(&name, access).unwrap();
        User { audit: Arc::new(Mutex::new(self.sandbox.audit(&name).unwrap())), name, kubeconfig }
    }
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub kubeconfig: PathBuf,
    audit: Arc<Mutex<Audit>>,
}

impl User {
    /// Everything that the API server has answered for this user, from its audit log.
    pub fn requests(&self) -> Vec<Request> {
        self.audit.lock().unwrap().requests().unwrap().to_vec()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }
}
