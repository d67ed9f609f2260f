// Uses a report's page as a person would, through its document alone, and adds a verdict to it.
// It is put inside a script element, so the awkward texts are spelled with escapes.
async function drive(scenario) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((it) => it.textContent);
  const text = (selector) => texts(selector).join("|");
  const chosen = (list) => `#${list} [aria-selected=true]`;
  let count = 0;
  function expect(what, actual, wanted) {
    const passes = wanted instanceof RegExp ? wanted.test(actual) : JSON.stringify(actual) === JSON.stringify(wanted);
    if (!passes) throw new Error(`${what}: ${JSON.stringify(actual)}, not ${wanted}`);
    count += 1;
  }
  const press = (key, id = "lanes") =>
    document.getElementById(id).dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
  const enter = (id, value) => Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event("input"));
  const navigate = (action) => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    action();
  });
  const visit = (hash) => navigate(() => { location.hash = hash; });
  function click(element) {
    const { left, right } = element.getBoundingClientRect();
    element.dispatchEvent(new MouseEvent("click", { clientX: (left + right) / 2, bubbles: true }));
  }

  const scenarios = {
    async awkward() {
      const END = "\x3c/script>", FUNCTION = "operator<< & #1=%";
      expect("names", texts("#lanes .label code"),
        ["bytes", "\x3c!--\x3cscript>", "limit", "\"'&amp;\\\u2028größe", "index", END, "value", "limit"]);
      expect("inlined", texts("#lanes small").at(-1), "in <img src=x onerror=alert(1)>");
      expect("function", [text("#function-name"), text("#functions code")], [FUNCTION, FUNCTION]);
      expect("title", document.title, /^<i>awkward\.mir/);
      expect("path", text("#source-path"), "<b>&.c");
      expect("source", texts("#source code").includes(`    log_value(byte); // ${END}\x3c!-- &lt;`), true);
      Object.assign(all("#source")[0], { scrollTop: 0 }).dispatchEvent(new Event("scroll"));
      expect("first line", texts("#source code")[0], /^\/\/ A small/);
      expect("note", text("#source-note"), /<b>&\.c has changed/);

      click(all("#lanes .overwritten")[0]);
      expect("answer", text("#answer"), /^<\/script> is optimized out at 0x30.*overwritten by \$r5 = MOVr \$r8/);
      expect("marked cause", text("#instructions .cause code"), /\$r5 = MOVr \$r8/);
      expect("elements made of names", all("img, i, #source b, #source-path b").length, 0);
      await navigate(() => press("c"));
      expect("at the cause", text(chosen("instructions")), /0x2c.*MOVr \$r8.*r5$/);
      expect("its line in this frame", text(chosen("source")), /^12 +sum \+= clamp/);
      press("ArrowDown");
      expect("its line in the callee's", text(chosen("source")), /^5static int clamp/);
      await navigate(() => history.back());
      expect("back at the gap", text("#answer"), /^<\/script> is optimized out at 0x30/);
      press("ArrowLeft");
      press("ArrowRight");
      expect("next instruction", text(chosen("instructions")), /^0x30.*overwritten$/);
      press("p");
      expect("previous gap", text("#answer"), /^index is optimized out.*dropped before code generation/);
      press("ArrowUp");
      expect("lane above", text("#answer"), /größe is r4/);
      press("Home");
      expect("entry value", text("#answer"), /^bytes is entry\(r0\).*<optimized out>/);

      await visit(new URLSearchParams({ function: FUNCTION, variable: END, at: 0 }));
      expect("link", text("#answer"), /^<\/script> is out of scope at 0x0/);
      // A click on the answer writes the old address over the new, as the page's timer may.
      await navigate(() => {
        location.hash = new URLSearchParams({ function: FUNCTION, variable: END, at: 1 });
        all("#answer")[0].click();
      });
      expect("overtaken link", texts(chosen("instructions")), [texts("#instructions [role=option]")[1]]);
      click(all("#source .line").find((it) => it.textContent.startsWith("11")));
      expect("source line", text("#answer"), /^<\/script> is r5 at 0x20/);
      enter("variable-filter", "LIM");
      expect("filtered lanes", texts("#lanes .label code"), ["limit", "limit"]);
      enter("function-filter", "absent");
      expect("filtered functions", text("#functions"), "No function matches.");
    },

    async links() {
      const lane = (name) => all("#lanes .label").find((it) => it.querySelector("code").textContent === name);
      click(all("#source .line").find((it) => it.textContent.startsWith("14")));
      click(lane("count"));
      expect("the line is kept", text("#answer"), /^count is .* sample\.c:14\b/);
      click(lane("sum"));
      expect("and kept again", text("#answer"), /^sum is .* sample\.c:14\b/);

      await visit("function=checksum&variable=limit&at=3");
      const shared = text("#answer");
      expect("a link resolves", [/^limit is /.test(shared), all("#notice")[0].hidden], [true, true]);
      click(lane("bytes"));
      expect("another variable", text("#answer"), /^bytes is /);
      await navigate(() => history.back());
      expect("back at the link", text("#answer"), shared);

      const links = { "function=absent": /function.*“absent”/, "function=checksum&variable=absent": /variable “absent”/,
        "function=checksum&at=999": /instruction “999”/, "absent.c:3": /“absent\.c:3”/ };
      for (const [link, notice] of Object.entries(links)) {
        await visit(link);
        expect(link, text("#notice:not([hidden])"), notice);
      }

      enter("function-filter", "sample.c:11");
      expect("a line", text("#answer"), /sample\.c:11\b/);
      enter("function-filter", "0x30");
      expect("an address", text(chosen("instructions")), /^0x30/);
      enter("function-filter", "clamp");
      expect("an inlined function", text("#answer"), /in clamp inlined at sample\.c:12/);
    },

    search() {
      enter("function-filter", "luaV_tointeger");
      expect("the exact name first", [texts("#functions code")[0], texts("#functions code").includes("luaV_tointegerns")], ["luaV_tointeger", true]);
      enter("function-filter", "luaV_concat");
      const shares = (list) => texts(list).map((it) => Number.parseInt(it, 10)).filter(Number.isFinite);
      const isRising = (numbers) => numbers.length > 3 && numbers.every((it, at) => !at || numbers[at - 1] <= it);
      expect("as declared", isRising(shares("#lanes .label .number")), false);
      enter("variable-order", "share");
      press("Home");
      expect("lanes by coverage", isRising(shares("#lanes .label .number")), true);
      enter("variable-order", "name");
      press("Home");
      const names = texts("#lanes .label code");
      expect("lanes by name", names, names.toSorted((a, b) => a.localeCompare(b)));

      enter("function-filter", "");
      enter("listed", "variables");
      enter("order", "missing");
      const missing = texts("#variables .function > :nth-child(4)").map((it) => -it.replaceAll(",", ""));
      expect("all variables by what is missing", [isRising(missing), missing[0] < 0], [true, true]);
      expect("the first is open", text("#answer").startsWith(texts("#variables code")[0].split(" in ")[0]), true);
    },

    async laptop() {
      await visit("luaV_execute");
      const { top, bottom, right } = all("#answer")[0].getBoundingClientRect();
      expect("the answer is in view", [top >= 0, bottom <= innerHeight, right <= innerWidth], [true, true, true]);
      expect("no sideways scrolling", document.documentElement.scrollWidth <= innerWidth, true);
      scrollTo(0, 1e4);
      expect("it stays in view", all("#answer")[0].getBoundingClientRect().top >= 0, true);
    },

    async narrow() {
      expect("the window", innerWidth < 860, true);
      await scenarios.laptop();
      const answer = all("#answer")[0];
      answer.focus();
      expect("the keys reach it", document.activeElement.id, "answer");
      expect("it is whole", [answer.scrollWidth <= answer.clientWidth, answer.scrollHeight <= answer.clientHeight], [true, true]);
    },

    binary() {
      expect("both builds", text("#totals"), /ours: its DWARF locates variables in \d+%.*theirs, in \d+%/);
      enter("function-filter", "work.c:20");
      enter("variable-filter", "dead");
      expect("a stored cause", text("#answer"), /^dead is optimized out at .*work\.c:20.*overwritten by the code .*work\.c:14/);
      expect("the other's share", text("#lanes .label .number small"), /^\d+%$/);
      expect("source", text(chosen("source")), /^20 +use\(7\)/);
    },

    embedded() {
      expect("coverage", texts("#functions .share"), ["88%", "66%"]);
      expect("source", text(chosen("source")), /^10 {4}int byte = bytes\[index\];/);
      expect("note", all("#source-note")[0].hidden, true);
    },

    missing() {
      expect("note", all("#source-note:not([hidden])")[0]?.textContent, /absent\.c was not found/);
      expect("line numbers", texts("#source .line > :first-child"), ["9", "10", "11", "12", "14", "15"]);
    },

    async large() {
      const shares = texts("#functions .ours").map((it) => Number.parseInt(it, 10));
      expect("worst first", shares, shares.toSorted((a, b) => a - b));
      expect("shares differ", shares[0] < shares.at(-1), true);
      await visit("luaV_execute");
      expect("size", text("#function-facts"), /\d,\d{3} instructions · (\d,)?\d{3} variables/);
      expect("source from disk", [all("#source-note")[0].hidden, text("#source code").length > 100], [true, true]);
      expect("rows drawn", all("[role=option]").length < 120, true);
      press("End");
      expect("last lane", all(chosen("lanes")).map((it) => it.ariaPosInSet === it.ariaSetSize), [true]);
      press("End", "instructions");
      expect("last instruction", all(chosen("instructions")).map((it) => it.ariaPosInSet === it.ariaSetSize), [true]);

      press("Home");
      const reasons = new Set();
      for (let gaps = 0; gaps < 150 && reasons.size < 3; gaps++) {
        press("n");
        reasons.add(text("#answer").match(/is optimized out.*(overwritten|meet at|dropped)/)?.[1]);
      }
      expect("reasons", [...reasons].sort(), ["dropped", "meet at", "overwritten"]);
      press("End");
      press("p");
      const view = all("#lanes")[0], gap = all("#lanes .current")[0].getBoundingClientRect();
      expect("zoomed to the gap", [view.scrollWidth > view.clientWidth, gap.width > 10], [true, true]);
      expect("gap in view", gap.left > 400 && gap.left < view.getBoundingClientRect().right, true);
      press("0");
      expect("fitted", view.scrollWidth - view.clientWidth < 3, true);
      enter("function-filter", "concat");
      expect("filter opens", text("#function-name"), "luaV_concat");
    },
  };

  const verdict = Object.assign(document.createElement("pre"), { id: "verdict" }), errors = [];
  addEventListener("error", (event) => errors.push(event.message));
  try {
    await scenarios[scenario]();
    expect("script errors", errors, []);
    expect("other files", [all("[src], link").length, performance.getEntriesByType("resource").length], [0, 0]);
    verdict.append(`passed ${count} assertions`);
  } catch (error) {
    verdict.append([error, ...errors].join("; "));
  }
  document.body.append(verdict);
}
