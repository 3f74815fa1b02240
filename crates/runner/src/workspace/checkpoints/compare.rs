//! Reading trees: where they differ, and what one has at a path.

use std::{collections::BTreeMap, io};

use ongoing_link::checkpoints::Tree;

use super::{
    entry::{Note, Paths, Version, noted_path, parents},
    store::Store,
};

pub struct Difference {
    /// Those that both trees speak for.
    pub paths: Paths,
    /// Those that changed too, but are too large or unreadable in one of them.
    pub unrecorded: Paths,
}

impl Store {
    pub fn difference(&self, from: &Tree, to: &Tree) -> io::Result<Difference> {
        let (mut paths, mut unknown, mut unrecorded) = (Paths::new(), Paths::new(), Paths::new());
        self.compare(&[(from, to)], |path, notes| {
            for note in notes.into_iter().flatten() {
                if matches!(note, Note::Unrecorded(_)) {
                    unrecorded.insert(path.to_vec());
                }
                if matches!(note, Note::Unrecorded(_) | Note::Ignored) {
                    unknown.insert(path.to_vec());
                }
            }
            paths.insert(path.to_vec());
        })?;
        paths.retain(|path| !parents(path).chain([&path[..]]).any(|it| unknown.contains(it)));
        Ok(Difference { paths, unrecorded })
    }

    /// Every path at which any of these pairs differs.
    pub fn touched(&self, pairs: &[(&Tree, &Tree)]) -> io::Result<Paths> {
        let mut paths = Paths::new();
        self.compare(pairs, |path, _| _ = paths.insert(path.to_vec()))?;
        Ok(paths)
    }

    /// Of those paths that the tree has.
    pub fn versions(&self, tree: &Tree, paths: &Paths) -> io::Result<BTreeMap<Vec<u8>, Version>> {
        let mut versions = BTreeMap::<_, Version>::new();
        for record in self.run(&["ls-tree", "-r", "-z", tree.as_str()])?.split(|byte| *byte == 0) {
            let Some(tab) = record.iter().position(|byte| *byte == b'\t') else { continue };
            let (in_tree, noted) = (&record[tab + 1..], noted_path(&record[tab + 1..]));
            let path = noted.unwrap_or(in_tree);
            if paths.contains(path) {
                let [mode, _, id] = words(&record[..tab]);
                let version = versions.entry(path.to_vec()).or_default();
                match noted {
                    Some(_) => version.note = Note::from_id(id),
                    None => version.blob = Some((mode.to_owned(), id.to_owned())),
                }
            }
        }
        Ok(versions)
    }

    pub fn require<'a>(&self, trees: impl IntoIterator<Item = &'a Tree> + Send) -> io::Result<()> {
        let answers = self.exchange(&["cat-file", "--batch-check"], |input| {
            trees.into_iter().try_for_each(|tree| writeln!(input, "{tree}"))
        })?;
        match String::from_utf8_lossy(&answers).contains("missing") {
            true => Err(io::Error::other(
                "The checkpoint is no longer kept: it made room for newer ones, or went with an \
                 ephemeral thread's sandbox.",
            )),
            false => Ok(()),
        }
    }

    /// Tells of each entry that differs: its path, and for a note what it was and became.
    fn compare(
        &self,
        pairs: &[(&Tree, &Tree)],
        mut tell: impl FnMut(&[u8], [Option<Note>; 2]),
    ) -> io::Result<()> {
        let pairs = Vec::from_iter(pairs.iter().filter(|(from, to)| from != to));
        if pairs.is_empty() {
            return Ok(());
        }
        // Git would pass over a missing tree in silence.
        self.require(Vec::from_iter(pairs.iter().flat_map(|(from, to)| [*from, *to])))?;
        let output = self.exchange(&["diff-tree", "--stdin", "-r", "-z", "--raw"], |input| {
            pairs.iter().try_for_each(|(from, to)| writeln!(input, "{from} {to}"))
        })?;
        let mut fields = output.split(|byte| *byte == 0);
        while let (Some(head), Some(in_tree)) = (fields.next(), fields.next()) {
            // Lines that name the pairs may come before it.
            let head = head.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
            let [_, _, old, new] = words(head);
            match noted_path(in_tree) {
                Some(path) => tell(path, [old, new].map(Note::from_id)),
                None => tell(in_tree, [None; 2]),
            }
        }
        Ok(())
    }
}

fn words<const N: usize>(line: &[u8]) -> [&str; N] {
    let mut words = str::from_utf8(line).unwrap_or_default().split(' ');
    std::array::from_fn(|_| words.next().unwrap_or_default())
}
