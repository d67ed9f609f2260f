//! A program on three real crates: it parses patterns, and compresses how they print.

use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

fn main() {
    for pattern in ["[a-z]+@(?i:ex|ample){2,3}", r"\p{Greek}*\d|^$"] {
        let printed = regex_syntax::parse(pattern).unwrap().to_string();
        let packed = miniz_oxide::deflate::compress_to_vec(printed.as_bytes(), 6);
        assert_eq!(miniz_oxide::inflate::decompress_to_vec(&packed).unwrap(), printed.as_bytes());
        let frame = compress_to_vec(printed.as_bytes(), CompressionLevel::Fastest);
        let unpacked = std::io::read_to_string(StreamingDecoder::new(&frame[..]).unwrap());
        assert_eq!(unpacked.unwrap(), printed);
        println!("{} bytes pack into {}", printed.len(), packed.len());
    }
}
