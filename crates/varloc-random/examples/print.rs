//! Prints a random module: `cargo run -p varloc-random --example print SEED FUNCTIONS`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |index| std::env::args().nth(index).ok_or("expected a seed and a count");
    print!("{}", varloc_random::module(argument(1)?.parse()?, argument(2)?.parse()?));
    Ok(())
}
