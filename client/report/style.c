#include "client/report/page.h"

static const char *const rules[] = {
    /* Colours */
    ":root{color-scheme:light dark;--page:#f5f6f8;--paper:#fff;--ink:#1c2330;--dim:#626c7c;"
    "--rule:#dde1e8;--well:#f3f4f7;--good:#15733a;--good-wash:#e1f5e7;--bad:#b8232f;"
    "--bad-wash:#fde9ea;--mark:#2f5fd0;--mark-wash:#e7eefd}",
    "@media(prefers-color-scheme:dark){:root{--page:#10141b;--paper:#181d27;--ink:#dfe4ec;"
    "--dim:#929cad;--rule:#2c3442;--well:#202734;--good:#63d28b;--good-wash:#16311f;"
    "--bad:#ff8d94;--bad-wash:#3a1b20;--mark:#8fb0ff;--mark-wash:#1c2947}}",
    ".c0{--c:#4674e0}.c1{--c:#14999b}.c2{--c:#c97a12}.c3{--c:#9a5fdc}.c4{--c:#d4548f}"
    ".c5{--c:#68932a}",

    /* The page */
    "*{box-sizing:border-box}",
    "body{max-width:1500px;margin:0 auto;padding:22px 28px 40px;background:var(--page);"
    "color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}",
    "code,pre,.diff{font:12px/1.5 ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace}",
    "h1,h2,h3,h4,p,pre{margin:0}h1{font-size:24px}h2{font-size:16px}h3{font-size:14px}",
    "h4{margin:8px 0 3px;color:var(--dim);font-size:11px;font-weight:400}",
    "header,summary,.head{display:flex;gap:10px;align-items:baseline}",
    "summary{cursor:pointer;list-style:none}summary::-webkit-details-marker{display:none}",
    ".top{flex-wrap:wrap;gap:14px}.top code,.note,.facts{color:var(--dim)}",
    ".facts{font-size:12px;white-space:nowrap}header .facts{margin-left:auto}",
    ".note{margin:6px 0;font-size:12px}",
    "body>section,body>details{margin-top:20px}",
    "section>h2,body>details>summary{margin-bottom:8px}",
    "body>details>summary{flex-wrap:wrap;gap:4px 16px}body>details>summary>span{color:var(--dim)}",
    "summary h2::after,summary .kind::after{content:' \\25B8';color:var(--dim)}",
    "[open]>summary h2::after,[open]>summary .kind::after{content:' \\25BE'}",
    ".badge{padding:0 8px;border-radius:9px;font-size:12px;font-weight:600;white-space:nowrap;"
    "background:var(--well);color:var(--dim)}",
    ".good{background:var(--good-wash);color:var(--good)}",
    ".bad{background:var(--bad-wash);color:var(--bad)}",
    ".won{background:var(--good);color:var(--paper)}",
    ".label{background:var(--mark-wash);color:var(--mark)}",

    /* Candidates */
    ".cards{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(340px,90vw),1fr));"
    "gap:14px}",
    ".card,.tree{min-width:0;background:var(--paper);border:1px solid var(--rule);"
    "border-radius:8px}",
    ".card{padding:12px 14px}.card p{margin-top:4px}",
    ".cards .card{display:grid;grid-row:span 3;grid-template:subgrid/minmax(0,1fr);gap:0}",
    ".winner{border-color:var(--good);box-shadow:0 0 0 1px var(--good)}",
    ".reason{color:var(--bad);font-size:12px}",

    /* Diffs and output */
    ".diff{margin-top:8px;max-height:480px;overflow:auto;border:1px solid var(--rule);"
    "border-radius:6px;background:var(--paper)}",
    ".diff div{padding:0 8px 0 24px;text-indent:-16px;white-space:pre-wrap}",
    ".diff .file{padding-block:3px;background:var(--well);font-weight:700}",
    ".added{background:var(--good-wash)}.deleted{background:var(--bad-wash)}",
    ".diff .meta{color:var(--dim);white-space:pre;overflow:hidden;text-overflow:ellipsis}",
    "pre{white-space:pre-wrap}.command{margin-top:6px}.command::before{content:'$ ';"
    "color:var(--dim)}",
    /* Reversed, so that it starts scrolled to its end, where the verdict is. */
    ".output{display:flex;flex-direction:column-reverse;max-height:360px;overflow:auto;"
    "border:solid var(--well);border-width:6px 8px;border-radius:6px;background:var(--well)}",
    ".cards .output{max-height:156px}.cards pre{white-space:pre}",
    ".gap{display:block;margin:6px 0;color:var(--mark)}",

    /* The tree */
    ".tree{margin:0;padding:6px 0;list-style:none}",
    ".tree li{position:relative;padding:0 14px 0 calc(var(--lanes)*18px + 22px)}",
    ".tree li:hover{background:var(--well)}.chosen>summary .kind{color:var(--mark);"
    "font-weight:700}",
    ".tree i{position:absolute;left:calc(var(--x)*18px + 20px);border:0 solid var(--c)}",
    ".tree .line{top:0;bottom:0;border-left-width:2px}.tree .first{top:14px}",
    ".tree .last{height:14px}.tree .first.last{display:none}",
    ".tree .rightward,.tree .leftward{top:0;height:15px;width:calc(var(--span)*18px + 2px);"
    "border-bottom-width:2px}",
    ".tree .rightward{border-left-width:2px;border-bottom-left-radius:12px}",
    ".tree .leftward{border-right-width:2px;border-bottom-right-radius:12px}",
    ".tree .dot{top:9px;width:10px;height:10px;margin-left:-4px;border-width:2px;"
    "border-radius:5px;background:var(--c)}.tree .gone{background:var(--paper)}",
    ".head{height:28px;align-items:center;white-space:nowrap}",
    ".head b,.what,.head .label{overflow:hidden;text-overflow:ellipsis}",
    ".head b{flex:0 0 130px;color:var(--c)}.kind{flex:0 0 86px;color:var(--dim)}",
    ".what{flex:1}.tally{flex:0 0 130px;text-align:right}.id{flex:0 0 70px}",
    ".body{padding-bottom:12px}",
    "@media(max-width:800px){body{padding:14px}.tally,.id,.head time{display:none}"
    ".head b,.kind{flex-basis:70px}}",
};

void write_style(struct page *page)
{
    html(page, "<style>\n");
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        page->failure = page->failure ?: buf_printf(page->text, "%s\n", rules[i]);
    html(page, "</style>\n");
}
