//! How the journal of a changed study takes the place of the last one, which goes to earlier/ and can serve again.
//!
//! Whenever this is cut off, the folder is either the last study's, or has no journal and names the shelves to make one from.

use std::collections::BTreeMap;
use std::fs;

use super::{
    AUDIT, FAILED, Folder, JOURNAL, Journal, JournalContents, Keep, Manifest, NEXT_JOURNAL, RESULTS,
    TEST_AUDIT, TEST_JOURNAL, WORKFLOW, manifest, shelf,
};
use crate::base::error::{During, Result};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::store::record::v6::{Audit, Lineage};

impl Folder {
    /// An empty journal, which is no part of the folder until it [succeeds](Folder::succeed).
    pub fn next_journal(&self) -> Result<Journal> {
        fs::remove_file(self.path.join(NEXT_JOURNAL)).ok();
        Journal::open(&self.path.join(NEXT_JOURNAL), &JournalContents::default())
    }

    pub fn next_history(&self, audit: Audit) -> Result<JournalContents> {
        Ok(JournalContents { audit, ..JournalContents::read(&self.path.join(NEXT_JOURNAL), Keep::Short)? })
    }

    /// The shelves of the study that would follow `last`.
    pub fn shelves_after(&self, last: &Manifest) -> Vec<usize> {
        let own = self.path.join(JOURNAL).exists().then(|| self.next_shelf());
        last.lineage.shelves.iter().copied().chain(own).collect()
    }

    /// Makes the folder that of the study that `manifest` describes, with the next journal.
    pub fn succeed(
        &self,
        last: &Manifest,
        manifest: &Manifest,
        journal: &Journal,
        workflow: &str,
        lists: &BTreeMap<String, Matrix>,
    ) -> Result<()> {
        let [own, audit, next] = [JOURNAL, AUDIT, NEXT_JOURNAL].map(|name| self.path.join(name));
        journal.sync()?;
        if own.exists() {
            let shelf = shelf(&self.path, self.next_shelf());
            self.set_aside(&[&RESULTS[..], &[TEST_JOURNAL, TEST_AUDIT, FAILED]].concat())?;
            let lineage = Lineage { shelves: manifest.lineage.shelves.clone(), ..last.lineage.clone() };
            files::write_json(&self.path.join(manifest::NAME), &Manifest { lineage, ..last.clone() })?;
            fs::copy(&audit, shelf.join(AUDIT)).ok();
            fs::rename(&own, shelf.join(JOURNAL)).during("move", &own)?;
        }
        fs::remove_file(audit).ok();
        self.save_lists(lists)?;
        files::write_bytes(&self.path.join(WORKFLOW), workflow)?;
        files::write_json(&self.path.join(manifest::NAME), manifest)?;
        fs::rename(&next, &own).during("move", &next)?;
        journal.moved_to(&own);
        Ok(())
    }
}
