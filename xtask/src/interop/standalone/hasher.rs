//! A program whose only dependency is the hasher. Its argument is the file of digest vectors.

fn main() {
    let text = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    let file = canon_hash::parse(&text).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert_eq!(file["count"].as_u64(), Some(cases.len() as u64));
    for case in cases {
        let input = match case["input_hex"].as_str() {
            Some(hex) => (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect(),
            None => Vec::from(case["input_json"].as_str().unwrap()),
        };
        match canon_hash::digest_json(&input) {
            Ok(digest) => assert_eq!(case["digest"], digest.to_string(), "{}", case["id"]),
            Err(error) => assert_eq!(case["expect"], error.code(), "{}", case["id"]),
        }
    }
    println!("the hasher alone passes {} vectors", cases.len());
}
