//! On a grammar that has served before, a step allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use maskwright::{Compiler, Options};
use maskwright_tests::corpus::read_cases;
use maskwright_tests::sets::hard_cases_path;

use crate::vocabularies::SYNTHETIC;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and the counter does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's guarantees are those that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_second_sequence_allocates_in_no_step() {
    let record = |n| format!(r#"{{"id": {n}.5, "tags": ["a", "b{n}"], "key {n}": null}}"#);
    let schema =
        r#"{"items": {"properties": {"id": {"maximum": 900}, "tags": {"uniqueItems": true}}}}"#;
    let long = format!("[{}]", (0..300).map(record).collect::<Vec<_>>().join(", "));
    let mut cases = vec![(schema.to_owned(), long)];
    for case in read_cases(&hard_cases_path()).unwrap() {
        let valid = case.tests.into_iter().filter(|test| test.valid);
        cases.extend(valid.map(|test| (case.schema.clone(), test.text)));
    }
    // Other tests would take the memory that a shared compiler keeps.
    let compiler = Compiler::new(SYNTHETIC.vocabulary().clone());
    let mut row = vec![0; compiler.vocabulary().mask_words()];
    for (schema, text) in cases {
        let grammar = compiler.json_schema(&schema, &Options::default()).unwrap();
        let tokens = SYNTHETIC.encode(&text).unwrap();
        let [_, second] = [(); 2].map(|()| {
            let mut matcher = grammar.matcher();
            let before = ALLOCATIONS.get();
            for &token in tokens.iter() {
                matcher.fill_mask(&mut row).and_then(|()| matcher.accept(token)).unwrap();
            }
            ALLOCATIONS.get() - before
        });
        assert_eq!(second, 0, "{schema}");
    }
}
