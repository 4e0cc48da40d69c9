//! What is asked of Slurm, as the words of its commands.

use std::path::{Path, PathBuf};

use crate::simulator::{Program, STARTED, shown};

/// Programs that start the ranks themselves, also as in `mpirun.openmpi`.
const LAUNCHERS: [&str; 3] = ["mpirun", "mpiexec", "srun"];

#[derive(Clone, Debug)]
pub struct Slurm {
    /// The most tasks in the queue at once.
    pub jobs: usize,
    /// The CPUs of each task, or of each rank.
    pub cpus: usize,
    /// Simulations at once in a task.
    pub workers: usize,
    /// MPI ranks for each simulation.
    pub ranks: usize,
    /// Further options of `sbatch`.
    pub options: Vec<String>,
    /// Lines of shell that a task runs first.
    pub setup: Vec<String>,
    /// Whether to use the allocation that simfer runs in, if there is one.
    pub uses_allocation: bool,
}

fn from_environment(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.parse().ok()
}

impl Slurm {
    /// The nodes of the allocation to use in place of the queue.
    pub(super) fn allocated_nodes(&self) -> Option<usize> {
        from_environment("SLURM_JOB_ID")
            .and(from_environment("SLURM_JOB_NUM_NODES"))
            .filter(|_| self.uses_allocation)
    }

    /// Leaves out the tasks and workers that would make more than so many simulations at once.
    pub fn limit_to(&mut self, most: usize) {
        self.workers = self.workers.min(most);
        self.jobs = self.jobs.min(most / self.workers);
    }

    /// How many simulations run at once.
    pub fn capacity(&self) -> usize {
        match self.allocated_nodes() {
            Some(_) => self.room_in_allocation() * self.workers,
            None => self.jobs * self.workers,
        }
    }

    /// The words before the simulator's command that give it its ranks.
    pub(super) fn launcher(&self, program: &Program) -> Vec<String> {
        if self.ranks == 1
            || program
                .named_path()
                .file_stem()
                .is_some_and(|name| LAUNCHERS.iter().any(|known| name == *known))
        {
            return Vec::new();
        }
        let mut words = vec![
            "srun".to_owned(),
            format!("--ntasks={}", self.ranks),
            format!("--cpus-per-task={}", self.cpus),
            // It would inherit the job's `--export=NONE`, and the ranks would lose `setup` and `env`.
            "--export=ALL".to_owned(),
        ];
        if self.allocated_nodes().is_some() {
            // Steps share the allocation only if each takes its own CPUs alone, and reserves no memory.
            words.extend(
                [
                    "--exact",
                    "--mem=0",
                    &format!("--nodes=1-{}", self.ranks.min(self.allocated_nodes().unwrap_or(1))),
                ]
                .map(str::to_owned),
            );
        }
        // A step may wait for CPUs, and srun need not say so.
        if program.timeout.is_some() {
            words
                .extend(["sh", "-c", &format!("echo '{STARTED}' >&2; exec \"$@\""), "sh"].map(str::to_owned));
        }
        words
    }

    /// How many tasks, or simulations with ranks, the allocation has room for.
    pub(super) fn room_in_allocation(&self) -> usize {
        (total_cpus(&std::env::var("SLURM_JOB_CPUS_PER_NODE").unwrap_or_default()) / (self.ranks * self.cpus))
            .max(1)
    }

    pub(super) fn has_several_partitions(&self) -> bool {
        let named =
            self.options.iter().rfind(|word| word.starts_with("--part") || word.starts_with("-p")).cloned();
        named.or_else(|| std::env::var("SBATCH_PARTITION").ok()).is_some_and(|names| names.contains(','))
    }

    /// The options of `sbatch`. Of two that conflict, Slurm takes the later.
    pub(super) fn request(&self, has_shared_scratch: bool) -> Vec<String> {
        let mut words = vec![
            "--job-name=simfer".to_owned(),
            format!("--ntasks={}", self.ranks),
            format!("--cpus-per-task={}", self.cpus),
        ];
        // Ranks on another node would not see a run's directory.
        words.extend((!has_shared_scratch).then(|| "--nodes=1".to_owned()));
        words.extend(self.options.clone());
        words
    }

    /// `index` is the variable that holds a task's number.
    pub(super) fn script(
        &self,
        simfer: &Path,
        workflow_directory: &Path,
        submission: &Path,
        index: &str,
    ) -> String {
        let [simfer, directory, submission] =
            [simfer, workflow_directory, submission].map(|path| shown(&[path.to_string_lossy()]));
        let setup: String = self.setup.iter().map(|line| format!("{line}\n")).collect();
        format!(
            "#!/bin/bash\nset -e\nexport SLURM_EXPORT_ENV=ALL\ncd {directory}\n{setup}exec {simfer} task {submission} \"${index}\"\n"
        )
    }
}

/// The sum of a list such as `72(x2),36`.
fn total_cpus(list: &str) -> usize {
    let product = |item: &str| {
        item.trim_end_matches(')').split("(x").map(|number| number.parse().unwrap_or(0)).product::<usize>()
    };
    list.split(',').map(product).sum()
}

/// How many workers this node has room for, at `workers` for each `cpus`.
pub fn workers_on_node(workers: usize, cpus: usize) -> usize {
    (from_environment("SLURM_CPUS_ON_NODE").unwrap_or(cpus) * workers / cpus)
        .clamp(1, crate::base::limits::WORKERS)
}

/// A directory on this node for all the steps of its allocation.
pub fn directory_on_node() -> Option<PathBuf> {
    let [job, node] = ["SLURM_JOB_ID", "SLURMD_NODENAME"].map(|name| std::env::var(name).unwrap_or_default());
    let directory = std::env::temp_dir().join(format!("simfer-{job}-{node}"));
    std::fs::create_dir_all(&directory).ok().map(|()| directory)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_allocations_cpus_are_summed() {
        assert_eq!(["2", "72(x2),36", ""].map(super::total_cpus), [2, 180, 0]);
    }
}
