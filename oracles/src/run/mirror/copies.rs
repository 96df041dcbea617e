//! Makes a mirror's copies: beforehand, and while the compiler waits for a path that it looks up.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Mirror, folders_on_the_way, is_device};
use crate::files::{FileSet, normal};
use crate::sys::Lookup;

/// The files of the user's that a run has looked up, by the paths that it used.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Reads {
    pub opened: BTreeSet<PathBuf>,
    /// The files that the run may only have asked about.
    pub probed: BTreeSet<PathBuf>,
    /// What else the run has looked for: its programs and libraries, and paths at which nothing was.
    #[serde(skip)]
    pub others: BTreeSet<PathBuf>,
    /// The folders that the run has opened, and so may have listed.
    #[serde(skip)]
    pub listed: BTreeSet<PathBuf>,
    /// The files outside its sandbox that the run has written, such as a wrapper's log.
    #[serde(skip)]
    pub written: BTreeSet<PathBuf>,
}

impl Reads {
    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.opened.union(&self.probed)
    }
}

#[derive(Default)]
pub(in crate::run) struct Copies {
    pub mirror: Mirror,
    pub reads: Reads,
    /// The first copy that could not be made while the compiler waited.
    pub error: Option<io::Error>,
    /// The places that are the run's own from now on, so that nothing is copied there again.
    settled: HashSet<PathBuf>,
    /// Each file that we have put in the sandbox, and when it was last written then.
    ours: HashMap<PathBuf, SystemTime>,
    /// The first copy of each file, by the file's real path.
    first_copies: HashMap<PathBuf, PathBuf>,
}

impl Copies {
    /// Writes `given`, whose paths start at the command's folder, and copies all else that the
    /// mirror has named.
    pub fn make(mirror: Mirror, given: &FileSet) -> io::Result<Copies> {
        let mut copies = Copies { mirror, ..Copies::default() };
        for folder in copies.mirror.folders() {
            fs::create_dir_all(copies.mirror.place(&folder))?;
        }
        for (path, bytes) in &given.files {
            let place = copies.make_way(&copies.mirror.folder.join(path))?;
            fs::write(&place, bytes)?;
            copies.settle(place)?;
        }
        for file in copies.mirror.named.files.clone() {
            copies.copy(&file)?;
        }
        copies
            .settled
            .extend(copies.mirror.outputs.iter().map(|output| copies.mirror.place(output)));
        Ok(copies)
    }

    /// The files in the sandbox that the run has written.
    pub fn written(&self) -> Vec<PathBuf> {
        let entries =
            walkdir::WalkDir::new(self.mirror.top()).sort_by_file_name().into_iter().flatten();
        let is_new = |entry: &walkdir::DirEntry| {
            self.ours.get(entry.path()).copied()
                != entry.metadata().ok().and_then(|it| it.modified().ok())
        };
        entries
            .filter(|entry| entry.file_type().is_file() && is_new(entry))
            .map(|it| it.into_path())
            .collect()
    }

    /// Puts at `path` what the user has there, if that is a path in the mirror.
    pub fn serve(&mut self, path: &Path, lookup: Lookup) {
        let below = path.strip_prefix(&self.mirror.root).ok();
        // Our temporary folder holds each sandbox, and a sandbox holds the mirror's root.
        let is_ours = self.mirror.root.ancestors().nth(2).is_some_and(|it| path.starts_with(it));
        let is_reading = matches!(lookup, Lookup::Open | Lookup::Probe);
        if !is_ours && !is_device(path) && !path.starts_with("/sys") {
            let reads = match lookup {
                Lookup::Open if path.is_dir() => &mut self.reads.listed,
                _ if is_reading => &mut self.reads.others,
                _ => &mut self.reads.written,
            };
            reads.insert(path.to_owned());
        }
        let users = below.map(|below| Path::new("/").join(below)).filter(|path| !is_device(path));
        if let Some(Err(error)) = users.map(|users| self.provide(&users, lookup)) {
            self.error.get_or_insert(error);
        }
    }

    fn provide(&mut self, users: &Path, lookup: Lookup) -> io::Result<()> {
        let Some(found) = users.ancestors().find(|it| it.exists()).map(Path::to_owned) else {
            return Ok(());
        };
        let is_whole = found.components().count() == users.components().count();
        if !is_whole && matches!(lookup, Lookup::Open | Lookup::Probe) {
            self.reads.others.insert(users.to_owned());
        }
        if found.is_dir() {
            self.make_folder(&found)?;
            return if is_whole && lookup == Lookup::Open { self.list(&found) } else { Ok(()) };
        }
        let place = self.make_way(&found)?;
        if lookup == Lookup::Replace {
            self.settled.insert(place);
        } else if found.is_file() {
            self.copy(&found)?;
            let reads = if lookup == Lookup::Probe {
                &mut self.reads.probed
            } else {
                &mut self.reads.opened
            };
            reads.extend(self.ours.contains_key(&place).then(|| normal(&found)));
        }
        Ok(())
    }

    /// Gives a folder its entries, with an empty stand-in for each file until that is looked up.
    fn list(&mut self, folder: &Path) -> io::Result<()> {
        self.reads.listed.insert(normal(folder));
        if !self.settled.insert(self.mirror.place(folder)) {
            return Ok(());
        }
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let place = self.mirror.place(&path);
            if path.is_dir() {
                fs::create_dir_all(place)?;
            } else if !self.settled.contains(&place)
                && let Ok(stand_in) = File::create_new(&place)
            {
                self.ours.insert(place, stand_in.metadata()?.modified()?);
            }
        }
        Ok(())
    }

    /// A file that cannot be read is left out, for the compiler to complain of if it needs it.
    fn copy(&mut self, file: &Path) -> io::Result<()> {
        let place = self.make_way(file)?;
        let is_the_runs = place.exists() && !self.ours.contains_key(&place);
        if self.settled.contains(&place) || is_the_runs {
            return Ok(());
        }
        fs::remove_file(&place).ok();
        let (Ok(mut original), Ok(real)) = (File::open(file), file.canonicalize()) else {
            return Ok(());
        };
        // `#pragma once` must still see one file behind both paths.
        if self.first_copies.get(&real).is_none_or(|first| fs::hard_link(first, &place).is_err()) {
            let metadata = original.metadata()?;

            let mut copy = File::create(&place)?;
            io::copy(&mut original, &mut copy)?;
            copy.set_modified(metadata.modified()?)?;
            if !metadata.permissions().readonly() {
                copy.set_permissions(metadata.permissions())?;
            }
            self.first_copies.insert(real, place.clone());
        }
        self.settle(place)
    }

    fn settle(&mut self, place: PathBuf) -> io::Result<()> {
        self.ours.insert(place.clone(), place.metadata()?.modified()?);
        self.settled.insert(place);
        Ok(())
    }

    /// Makes the folders for the copy of a file, and gives its place.
    fn make_way(&self, file: &Path) -> io::Result<PathBuf> {
        file.parent().map_or(Ok(()), |folder| self.make_folder(folder))?;
        Ok(self.mirror.place(file))
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        folders_on_the_way(folder)
            .try_for_each(|folder| fs::create_dir_all(self.mirror.place(&folder)))
    }
}
