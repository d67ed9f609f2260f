//! A program on two real crates: it parses patterns, and compresses how they print.

fn main() {
    for pattern in ["[a-z]+@(?i:ex|ample){2,3}", r"\p{Greek}*\d|^$"] {
        let printed = regex_syntax::parse(pattern).unwrap().to_string();
        let packed = miniz_oxide::deflate::compress_to_vec(printed.as_bytes(), 6);
        assert_eq!(miniz_oxide::inflate::decompress_to_vec(&packed).unwrap(), printed.as_bytes());
        println!("{} bytes pack into {}", printed.len(), packed.len());
    }
}
