//! What the refusals of Slurm's commands, and the states and reasons in its queue, mean for a run.

/// What a command prints when the controller did not answer, and may yet have obeyed.
const OUTAGES: [&str; 11] = [
    "Unable to contact",
    "timed out",
    "Zero Bytes",
    "temporarily",
    "Connection re",
    "standby mode",
    "Unexpected message",
    "missing socket",
    "Communication connection failure",
    "Message send failure",
    "Message receive failure",
];
/// What `sbatch` prints when the whole cluster's queue is full.
const FULL_QUEUE: [&str; 2] = ["temporarily unable to accept job", "job queue full"];
/// The part that reasons such as `QOSMaxSubmitJobPerUserLimit` and `AssocGrpSubmitJobsLimit` share.
const SUBMIT_LIMIT: &str = "SubmitJob";
const ENDED: [&str; 11] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "SPECIAL_EXIT",
    "TIMEOUT",
];
/// Parts of the reasons that no waiting removes.
const HOPELESS: [&str; 8] = [
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "NeverSatisfied",
    "PerJob",
    "PerNode",
    "QOSMin",
    "launch failed",
];
/// Jobs that run count against these with all of their time limit, and give back what they have not used.
const OF_GROUP_TIME: [&str; 2] = ["GrpWall", "Minutes"];
/// It is also the reason while too many of a partition's nodes are drained.
const OF_NODES: &str = "PartitionNodeLimit";
/// Those that are of one partition, where another may take the job. The last two are from Slurm's free text.
const HOPELESS_IN_PARTITION: [&str; 6] = [
    "PartitionConfig",
    "PartitionTimeLimit",
    "NotAllowed",
    "MaxMemPerLimit",
    "permitted to use this partition",
    "can't use this partition",
];
/// Unlike other limits on minutes, these count only the jobs that are running.
const PASSING: &str = "RunMinutes";

/// Why a command did not work.
pub struct Refusal(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It is unknown whether the command was carried out.
    Outage,
    FullQueue,
    /// The user has as many jobs as they may, and each task of an array is one.
    SubmitLimit,
    Lasting,
}

impl Refusal {
    pub fn obstacle(&self) -> Obstacle {
        // After its own retries, the last line of `sbatch` tells how it ended.
        let last = self.0.lines().last().unwrap_or_default();
        if self.0.contains(SUBMIT_LIMIT) {
            Obstacle::SubmitLimit
        } else if last.contains("Resource temporarily unavailable")
            || FULL_QUEUE.iter().any(|sign| last.contains(sign))
        {
            Obstacle::FullQueue
        } else if OUTAGES.iter().any(|sign| self.0.contains(sign)) {
            Obstacle::Outage
        } else {
            Obstacle::Lasting
        }
    }
}

/// A task, or a step, as the queue lists it.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub id: String,
    pub state: String,
    pub reason: String,
    /// Slurm gives the reason of only one of them.
    pub has_several_partitions: bool,
    /// Whether nothing has been under way for some time that could lift a limit.
    pub is_at_standstill: bool,
}

impl Listing {
    pub fn has_ended(&self) -> bool {
        ENDED.contains(&self.state.as_str())
    }

    pub fn can_never_start(&self) -> bool {
        let reason = self.reason.replace('_', " ");
        let has = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
        let anywhere = has(&HOPELESS) || self.is_at_standstill && has(&OF_GROUP_TIME);
        let in_partition = has(&HOPELESS_IN_PARTITION) || self.is_at_standstill && has(&[OF_NODES]);
        self.state == "PENDING"
            && !reason.contains(PASSING)
            && (anywhere || in_partition && !self.has_several_partitions)
    }

    pub fn may_await_nodes(&self) -> bool {
        self.reason.contains(OF_NODES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reason_that_lasts_ends_the_wait() {
        for (reason, in_one, in_several) in [
            ("Priority", false, false),
            ("AssocGrpCPURunMinutesLimit", false, false),
            (
                "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
                false,
                false,
            ),
            ("PartitionTimeLimit", true, false),
            ("Job's QOS not permitted to use this partition (main allows long not normal)", true, false),
            ("Job's_account_not_permitted_to_use_this_partition", true, false),
            ("AssocGrpBillingMinutes", true, true),
            ("QOSMaxWallDurationPerJobLimit", true, true),
        ] {
            let is_hopeless = |has_several_partitions| {
                Listing {
                    id: "1".into(),
                    state: "PENDING".into(),
                    reason: reason.into(),
                    has_several_partitions,
                    is_at_standstill: true,
                }
                .can_never_start()
            };
            assert_eq!([is_hopeless(false), is_hopeless(true)], [in_one, in_several], "{reason}");
        }
    }

    #[test]
    fn a_limit_that_running_jobs_or_drained_nodes_may_cause_lasts_only_at_a_standstill() {
        for reason in
            ["AssocGrpCPUMinutesLimit", "QOSGrpBillingMinutes", "AssocGrpWallLimit", "PartitionNodeLimit"]
        {
            let listing = Listing { state: "PENDING".into(), reason: reason.into(), ..Listing::default() };
            assert!(!listing.can_never_start(), "{reason}");
            assert!(Listing { is_at_standstill: true, ..listing }.can_never_start(), "{reason}");
        }
    }

    #[test]
    fn a_refusal_is_told_from_an_outage() {
        let failed = "sbatch: error: Batch job submission failed:";
        let retrying = "sbatch: error: Slurm temporarily unable to accept job, sleeping and retrying";
        for (text, obstacle) in [
            (format!("{failed} Unexpected missing socket error"), Obstacle::Outage),
            (format!("{retrying}\n{failed} Resource temporarily unavailable"), Obstacle::FullQueue),
            (format!("{retrying}\n{failed} Socket timed out on send/recv operation"), Obstacle::Outage),
            (
                format!("sbatch: error: AssocMaxSubmitJobLimit\n{failed} Job violates accounting/QOS policy"),
                Obstacle::SubmitLimit,
            ),
            (format!("{failed} Invalid partition name specified"), Obstacle::Lasting),
        ] {
            assert_eq!(Refusal(text).obstacle(), obstacle);
        }
    }
}
