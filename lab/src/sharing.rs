//! One lab for a whole test binary: whose turn it is, and tidying up after each test.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use super::cluster::RBAC;
use super::{
    APPLICATION, APPLICATION_SET, CRD, DEPLOYMENT, GATE, Json, Kind, Lab, Options, POLICY, POLICY_BINDING, SYSTEM,
    World,
};

/// Tests mostly wait, so more of them fit than there are cores.
const SHARED_AT_ONCE: usize = 4;

/// Tests of one sort run until none of that sort waits. Taking strict turns would leave shared tests running alone.
struct Queue {
    shared_running: usize,
    shared_waiting: usize,
    exclusive_running: bool,
    exclusive_waiting: usize,
    exclusive_round: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    shared_running: 0,
    shared_waiting: 0,
    exclusive_running: false,
    exclusive_waiting: 0,
    exclusive_round: false,
});
static TURN_ENDED: Condvar = Condvar::new();

/// Never dropped: the sandbox's janitor cleans up when the test binary ends.
static LAB: LazyLock<Option<Lab>> = LazyLock::new(|| panic::catch_unwind(|| Lab::launch(Options::default())).ok());

pub(super) struct Turn {
    exclusive: bool,
    /// The `installation` as an exclusive test found it.
    found: Vec<Value>,
}

impl Turn {
    fn take(exclusive: bool) -> Self {
        let mut queue = QUEUE.lock();
        if exclusive {
            queue.exclusive_waiting += 1;
            TURN_ENDED.wait_while(&mut queue, |queue| {
                queue.exclusive_running || !queue.exclusive_round && queue.shared_running + queue.shared_waiting > 0
            });
            queue.exclusive_waiting -= 1;
            (queue.exclusive_running, queue.exclusive_round) = (true, true);
        } else {
            queue.shared_waiting += 1;
            TURN_ENDED.wait_while(&mut queue, |queue| queue.exclusive_round || queue.shared_running >= SHARED_AT_ONCE);
            queue.shared_waiting -= 1;
            queue.shared_running += 1;
        }
        Self { exclusive, found: Vec::new() }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = QUEUE.lock();
        if self.exclusive {
            (queue.exclusive_running, queue.exclusive_round) = (false, queue.exclusive_waiting > 0);
        } else {
            queue.shared_running -= 1;
        }
        TURN_ENDED.notify_all();
    }
}

/// The test binary's lab, beside other tests. Keep to the names that `lab.name()` gives.
pub fn shared() -> Lab {
    enter(false)
}

/// The test binary's lab, with no other test in it. Its chart, controller and components are put back afterwards.
pub fn exclusive() -> Lab {
    enter(true)
}

fn enter(exclusive: bool) -> Lab {
    let world: &Arc<World> = &LAB.as_ref().expect("the lab did not start; one of the failed tests says why").world;
    let mut turn = Turn::take(exclusive);
    assert!(!world.spoiled.load(Ordering::Relaxed), "the lab could not be put back after an earlier test");
    let prefix = format!("t{}-", world.serial.fetch_add(1, Ordering::Relaxed));
    // Shown only if the test fails.
    println!("this test's names begin with {prefix}");
    let mut lab = Lab::view(Arc::clone(world), prefix);
    if exclusive {
        // An owner's last sync can make a child again after the test that had both has cleared them.
        lab.clear();
        turn.found = lab.installation();
    }
    lab.turn = Some(turn);
    lab
}

impl Lab {
    pub(super) fn is_alone(&self) -> bool {
        self.turn.as_ref().is_none_or(|turn| turn.exclusive)
    }

    #[track_caller]
    pub(super) fn require_alone(&self) {
        assert!(self.is_alone(), "this would disturb other tests: take the lab with exclusive()");
    }

    /// Deletes this test's gates and Applications, and whatever else it applied. Their workloads stay, idle.
    pub fn clear(&self) {
        let delete = |path: &str| drop(self.api().call("DELETE", path, &Value::Null));
        // An owner may bring a child back before it goes itself.
        self.wait("this test's gates and Applications to go", || {
            let mut gone = true;
            for kind in [APPLICATION_SET, APPLICATION, GATE] {
                for object in self.own(kind) {
                    let path = kind.at(object.namespace(), object.name());
                    if !object.items("/metadata/finalizers").is_empty() {
                        let _ = self.api().call("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
                    }
                    delete(&path);
                    gone = false;
                }
            }
            gone
        });
        std::mem::take(&mut *self.created.lock()).iter().for_each(|path| delete(path));
    }

    /// The versions of all that is slow to install, so that a test which left it alone costs no reinstall.
    fn installation(&self) -> Vec<Value> {
        let roles = ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"].map(|kind| Kind(RBAC, kind));
        let released = roles.into_iter().chain([Kind("v1", "ServiceAccount"), DEPLOYMENT]);
        let released = released.map(|kind| kind.all() + "?labelSelector=app.kubernetes.io/managed-by=Helm");
        let others = [CRD.all(), POLICY.all(), POLICY_BINDING.all(), Kind("v1", "Secret").within(SYSTEM)];
        let version = |object: Value| {
            let metadata = &object["metadata"];
            json!([metadata["uid"], metadata.get("generation").unwrap_or(&metadata["resourceVersion"])])
        };
        released.chain(others).flat_map(|path| self.list(&path)).map(version).collect()
    }

    fn tidy(&self) {
        if self.is_alone() {
            self.stop_controllers();
            self.start_control_plane();
            self.clear();
            // A CRD outlasts its deletion until its objects have gone, and cannot be installed again before.
            let is_going = |crd: &Value| !crd["metadata"]["deletionTimestamp"].is_null();
            self.wait("deleted CRDs to go", || !self.list(&CRD.all()).iter().any(is_going));
            if self.turn.as_ref().is_some_and(|turn| turn.found != self.installation()) {
                self.install_defaults();
            } else {
                self.install_argocd_settings();
            }
            self.start_the_rest();
        } else {
            self.clear();
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if thread::panicking() {
            self.world.sandbox.keep_logs();
        }
        if self.turn.is_some() && panic::catch_unwind(AssertUnwindSafe(|| self.tidy())).is_err() {
            self.world.sandbox.keep_logs();
            self.world.spoiled.fetch_or(self.is_alone(), Ordering::Relaxed);
            assert!(thread::panicking(), "could not tidy the lab after this test");
        }
    }
}
