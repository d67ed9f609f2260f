//! Properties of the check on random functions.

use super::check_texts;
use varloc_check::Options;

fn options() -> Options {
    let mut options = Options::default();
    options.inputs = 8;
    options
}

#[test]
fn a_module_against_itself_has_nothing_wrong_or_lost() {
    for seed in 0..4 {
        let text = varloc_random::module(seed, 25);
        let totals = check_texts(&text, &text, &options()).totals;
        assert_eq!((totals.changed, totals.wrong, totals.lost), (0, 0, 0));
        assert!(totals.functions_run > 20 && totals.right > 4 * totals.unseen, "{totals}");
    }
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads() {
    let before = varloc_random::module(5, 25);
    let after = before.replace(" = sext ", " = zext ");
    let [one, four] = [1, 4].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| check_texts(&before, &after, &options()))
    });
    assert!(one.totals.wrong > 0 && one.totals.changed > 0);
    assert_eq!(one, four);
}

#[test]
fn our_passes_keep_behaviour_and_leave_no_wrong_value() {
    let names = ["early-cse", "reassociate", "instcombine", "licm", "dse", "bdce", "dce"];
    let all = names.map(|name| name.parse::<varloc_passes::Pass>().unwrap());
    let mut texts: Vec<_> = (0..4).map(|seed| varloc_random::module(seed, 8)).collect();
    texts.push(include_str!("../../../../testdata/cases/demanded-bits-sext.ll").to_owned());
    for passes in all.chunks(1).chain([&all[..]]) {
        for text in &texts {
            let mut file = varloc_text::read_ll(text).unwrap();
            varloc_passes::run(&mut file.program, passes, &Default::default()).unwrap();
            let report = check_texts(text, &file.print(None), &options());
            assert!(report.passed() && report.totals.right > 0, "{passes:?}\n{report}");
        }
    }
}

#[test]
fn the_dag_keeps_behaviour_and_leaves_no_wrong_value() {
    for seed in 0..4 {
        let text = varloc_random::module(seed, 25);
        let mut file = varloc_text::read_ll(&text).unwrap();
        varloc_passes::select(&mut file.program, false).unwrap();
        let report = check_texts(&text, &file.print(None), &options());
        assert!(report.passed() && report.totals.right > 9 * report.totals.lost, "{report}");
    }
}
