use tlog::{
    Error, Frontier, Hash, leaf_hash, prove_consistency, prove_inclusion, verify_consistency,
    verify_inclusion,
};

#[derive(Default)]
struct Log {
    frontier: Frontier,
    rows: Vec<Vec<Hash>>,
    roots: Vec<Hash>,
}

impl Log {
    fn of(entries: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut log = Self::default();
        log.roots.push(log.frontier.root());
        for entry in entries {
            log.rows.push(log.frontier.push(leaf_hash(&entry)));
            log.roots.push(log.frontier.root());
        }
        log
    }

    fn read(&self) -> impl FnMut(u64, usize) -> Result<Hash, Error> {
        |row, level| Ok(self.rows[row as usize][level])
    }

    fn root(&self, size: u64) -> &Hash {
        &self.roots[size as usize]
    }
}

/// Every path that differs by one changed, dropped or added hash.
fn altered(path: &[Hash]) -> Vec<Vec<Hash>> {
    let mut paths = vec![[path, &[[0; 32]]].concat()];
    for at in 0..path.len() {
        let (mut changed, mut shorter) = (path.to_vec(), path.to_vec());
        changed[at][0] ^= 1;
        shorter.remove(at);
        paths.extend([changed, shorter]);
    }
    paths
}

#[test]
fn the_published_tree_reproduces() {
    let entries = [
        "",
        "00",
        "10",
        "2021",
        "3031",
        "40414243",
        "5051525354555657",
        "606162636465666768696a6b6c6d6e6f",
    ];
    let log = Log::of(entries.map(|entry| const_hex::decode(entry).unwrap()));
    for (size, root) in [
        (
            0,
            "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        ),
        (
            1,
            "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
        ),
        (
            2,
            "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
        ),
        (
            3,
            "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
        ),
        (
            5,
            "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
        ),
        (
            8,
            "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
        ),
    ] {
        assert_eq!(const_hex::encode(log.root(size)), root);
    }
    assert_eq!(prove_inclusion(2, 3, log.read()).unwrap(), [*log.root(2)]);
    let path = prove_consistency(2, 5, log.read()).unwrap();
    assert_eq!(
        path.iter().map(const_hex::encode).collect::<Vec<_>>(),
        [
            "5f083f0a1a33ca076a95279832580db3e0ef4584bdff1f54c8a360f50de3031e",
            "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b"
        ]
    );
}

#[test]
fn every_leaf_of_every_small_tree_is_proved_by_one_path_only() {
    let log = Log::of((0..34).map(|n| vec![n]));
    for size in 0..=34 {
        let root = log.root(size);
        assert_eq!(
            prove_inclusion(size, size, log.read()),
            Err(Error::IndexOutOfRange { index: size, size })
        );
        for index in 0..size {
            let leaf = leaf_hash(&[index as u8]);
            let path = prove_inclusion(index, size, log.read()).unwrap();
            verify_inclusion(&leaf, index, size, &path, root).unwrap();
            verify_inclusion(&leaf, index ^ 1, size, &path, root).unwrap_err();
            for path in altered(&path) {
                verify_inclusion(&leaf, index, size, &path, root).unwrap_err();
            }
        }
    }
}

#[test]
fn every_small_tree_extends_its_own_past_and_no_other() {
    let log = Log::of((0..34).map(|n| vec![n]));
    let fork = Log::of((1..35).map(|n| vec![n]));
    for new in 0..=34 {
        for old in 0..=new {
            let (old_root, new_root) = (log.root(old), log.root(new));
            let path = prove_consistency(old, new, log.read()).unwrap();
            verify_consistency(old, old_root, new, new_root, &path).unwrap();
            verify_consistency(old, &[0; 32], new, new_root, &path).unwrap_err();
            if old > 0 {
                verify_consistency(old, fork.root(old), new, new_root, &path).unwrap_err();
                verify_consistency(old, old_root, new, fork.root(new), &path).unwrap_err();
            }
            for path in altered(&path) {
                verify_consistency(old, old_root, new, new_root, &path).unwrap_err();
            }
        }
    }
    assert_eq!(
        prove_consistency(9, 7, log.read()),
        Err(Error::Truncated { old: 9, new: 7 })
    );
}

#[test]
fn the_largest_sizes_do_not_overflow() {
    let hash = [0; 32];
    assert_eq!(
        verify_inclusion(&hash, u64::MAX - 1, u64::MAX, &[], &hash),
        Err(Error::PathLength)
    );
    assert_eq!(
        verify_consistency(u64::MAX - 1, &hash, u64::MAX, &hash, &[]),
        Err(Error::PathLength)
    );
}

#[test]
fn a_stored_frontier_reads_back_at_its_own_size() {
    let frontier = Log::of((0..11).map(|n| vec![n])).frontier;
    let bytes = frontier.to_bytes();
    assert_eq!(Frontier::from_bytes(11, &bytes), Ok(frontier));
    assert_eq!(
        Frontier::from_bytes(12, &bytes),
        Err(Error::MalformedFrontier)
    );
    assert_eq!(
        Frontier::from_bytes(11, &bytes[1..]),
        Err(Error::MalformedFrontier)
    );
}
