#include "analysis/render/html/document.h"

#include <ctype.h>
#include <string.h>

#include "analysis/common/units.h"
#include "analysis/render/html/decision.h"
#include "analysis/render/html/reproduce.h"
#include "analysis/render/values.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"
#include "sim/base/numbers.h"
#include "sim/kvsim.h"

enum {
    LONG_HEADLINE = 130,
    /* Outside the blocks, each chapter has tags and a few texts that are cut to length. */
    LONGEST_LINE = 300,
    CHAPTER_FRAME_BYTES = 8000,
    SCRIPT_AND_FOOTER_BYTES = 20000,
    /* The page has reached at most this length after its opening, and after its evidence. */
    ARGUMENT_END_BYTES = 50000,
    EVIDENCE_END_BYTES = 1550000
};

/* By file name: the style sheet, then the script. */
static const struct {
    const char *name, *text;
} assets[] = {
#include "embedded/report.inc"
};

typedef struct {
    const char *command;
    PageOutline outline;
    const char *headline, *rest;
    Style style;
} Digest;

static const char *escaped_line(const Html *html, const char *text)
{
    size_t length = strnlen(text, LONGEST_LINE);
    while (length > 0 && (text[length] & 0xC0) == 0x80) {
        length--;
    }
    return html_escaped(html, text_format(html->arena, "%.*s%s", (int)length, text,
                                          text[length] != '\0' ? "..." : ""));
}

/* Whether a capital would leave the word's meaning alone, as it would not a policy's name. */
static bool opens_with_plain_word(Arena *arena, const char *text)
{
    return words_include("a an each in it no the with", ' ',
                         text_copy(arena, text, strcspn(text, " ")));
}

/* The finding's first sentence is the headline. A long one is made into two at its colon. */
static void split_lead(Arena *arena, Digest *digest, const char *finding)
{
    char *text = text_copy(arena, finding, strlen(finding));
    char *stop = strstr(text, ". ");
    char *colon = strstr(text, ": ");
    const size_t length = stop != NULL ? (size_t)(stop - text) : strlen(text);
    if (length > LONG_HEADLINE && colon != NULL && colon < text + length &&
        opens_with_plain_word(arena, colon + 2)) {
        stop = colon;
        stop[0] = '.';
        stop[2] = (char)toupper(stop[2]);
    }
    digest->headline = stop != NULL ? text_copy(arena, text, (size_t)(stop - text) + 1) : text;
    digest->rest = strlen(digest->headline) > LONGEST_LINE ? text : stop != NULL ? stop + 2 : "";
}

static Digest digest_chapter(Arena *arena, const Chapter *chapter)
{
    Digest digest = {.command = json_string_at(chapter->result, "command", "")};
    Page page = page_of(arena, false);
    page.outline = &digest.outline;
    chapter->render(&page, chapter->result);
    TableCell lead = {.text = ""};
    if (chapter->page->lead != NULL) {
        lead = chapter->page->lead(arena, chapter->result);
    } else if (digest.outline.count > 0 && digest.outline.items[0].prose.text != NULL) {
        lead = digest.outline.items[0].prose;
        digest.outline.items[0] = (PageBlock){0};
    }
    digest.style = lead.style;
    split_lead(arena, &digest, settings_in_words(arena, lead.text));
    return digest;
}

static void add_paragraph(Html *html, const char *look, const char *text)
{
    const size_t start = html->text.length;
    if (*text != '\0') {
        html_add(html, "<p class=\"%s\">%s</p>\n", look, html_escaped(html, text));
        html_keep(html, start);
    }
}

/* What the finding rests on, in a line. */
static const char *basis_of(Arena *arena, const cJSON *result)
{
    static const char *const parts[][2] = {{"setup.model", ""},
                                           {"setup.gpu", ""},
                                           {"setup.prefill.gpu", "prefill on "},
                                           {"config.trace", "trace "},
                                           {"config.preset", "preset "}};
    Text text = {.arena = arena};
    if (strcmp(json_string_at(result, "trace.format", ""), "workload") == 0) {
        text_add(&text, "generated traffic");
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *value = json_string_at(result, parts[i][0], NULL);
        if (value != NULL) {
            text_add(&text, "%s%s%s", text.length > 0 ? " \xC2\xB7 " : "", parts[i][1],
                     value[0] == '/' ? path_base(value) : value);
        }
    }
    return text_string(&text);
}

static void add_warnings(Html *html, const cJSON *result)
{
    const cJSON *warnings = json_at(result, "warnings");
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, warnings) {
        add_paragraph(html, "caution", cJSON_IsString(warning) ? warning->valuestring : "");
    }
}

/* A result's own finding: the top of a page of one, or of its evidence among several. */
static void add_finding(Html *html, const Chapter *chapter, const Digest *digest, bool stands_alone)
{
    const char *tag = stands_alone ? "h1" : "h2";
    html_add(
        html,
        "<header class=\"finding is-%s\"><p class=\"kicker\">%s <span>%s</span></p>\n<%s>%s</%s>\n",
        html_style_class(digest->style), chapter->page->question, escaped_line(html, chapter->name),
        tag, escaped_line(html, digest->headline), tag);
    add_paragraph(html, "rest", digest->rest);
    add_paragraph(html, "basis", basis_of(html->arena, chapter->result));
    html_add(html, "</header>\n");
    if (stands_alone) {
        html_add_stakes(html, chapter, 1, 0);
    }
    add_warnings(html, chapter->result);
}

static void add_step(Html *html, const Chapter *chapters, const Digest *digests, size_t index,
                     size_t deciding)
{
    const char *other = decision_difference(html->arena, &chapters[deciding], &chapters[index]);
    const int warnings = cJSON_GetArraySize(json_at(chapters[index].result, "warnings"));
    html_add(html, "<li class=\"is-%s\"><span>%s</span><a href=\"#result-%zu\">%s</a>",
             html_style_class(digests[index].style), chapters[index].page->question, index + 1,
             escaped_line(html, digests[index].headline));
    if (other != NULL) {
        html_add(html, "<small class=\"warning\">for %s, so not in the figures above</small>",
                 escaped_line(html, other));
    }
    if (warnings > 0) {
        html_add(html, "<small class=\"warning\">%s below</small>",
                 show_counted(html->arena, warnings, "caution"));
    }
    html_add(html, "</li>\n");
}

/* Several results as one argument: the decision, the answers that bear on it, and what is at stake.
 */
static void add_argument(Html *html, const Chapter *chapters, const Digest *digests, size_t count,
                         size_t deciding)
{
    html_add(
        html, "<header class=\"finding is-%s\"><p class=\"kicker\">The decision</p>\n<h1>%s</h1>\n",
        html_style_class(digests[deciding].style), escaped_line(html, digests[deciding].headline));
    add_paragraph(html, "rest", digests[deciding].rest);
    add_paragraph(html, "basis", basis_of(html->arena, chapters[deciding].result));
    html_add(html, "</header>\n");
    html_add_stakes(html, chapters, count, deciding);
    html_add(html, "<nav><ol>\n");
    add_step(html, chapters, digests, deciding, deciding);
    for (size_t i = 0; i < count; i++) {
        if (i != deciding) {
            add_step(html, chapters, digests, i, deciding);
        }
    }
    html_add(html, "</ol></nav>\n");
}

/* Gives the next of `parts` its share of what is left before `end`, less room for its own frame. */
static void allot(Html *html, size_t end, size_t parts)
{
    const size_t share = (end - MIN(end, html->text.length)) / parts;
    html->limit = html->text.length + share - MIN(share, CHAPTER_FRAME_BYTES);
}

/* That of the deciding result comes first. */
static void add_evidence(Html *html, const Chapter *chapters, const Digest *digests, size_t count,
                         size_t deciding)
{
    for (size_t place = 0; place < count; place++) {
        const size_t i = place == 0 ? deciding : place - (place <= deciding);
        allot(html, EVIDENCE_END_BYTES, count - place);
        html->outline = digests[i].outline;
        html_add(html, "<article id=\"result-%zu\">\n", i + 1);
        add_finding(html, &chapters[i], &digests[i], count == 1);
        chapters[i].page->charts(html, chapters[i].result);
        html_add(html, "</article>\n");
    }
}

/* The rest of what the terminal shows, and the commands. Several results' are folded away. */
static void add_details(Html *html, const Chapter *chapters, const Digest *digests, size_t count)
{
    html_add(html, "<aside>%s\n",
             count > 1 ? "<h2>For engineers: tables, flags and commands</h2>" : "");
    for (size_t i = 0; i < count; i++) {
        allot(html, MAX_DOCUMENT_BYTES - SCRIPT_AND_FOOTER_BYTES, count - i);
        const size_t limit = html->limit;
        if (count > 1) {
            html_add(html, "<details><summary>kvsim %s, %s</summary>\n",
                     escaped_line(html, digests[i].command), escaped_line(html, chapters[i].name));
        }
        html->limit -= (limit - MIN(limit, html->text.length)) / 3; /* which is for the command */
        html->outline = digests[i].outline;
        html_open_section(html, "Details", "prose");
        html_add_outline(html);
        html_close_section(html);
        html->limit = limit;
        html_add_reproduction(html, chapters[i].result, chapters[i].options);
        html_add(html, "%s", count > 1 ? "</details>\n" : "");
    }
    html_add(html, "</aside>\n");
}

static void add_head(Html *html, const char *title)
{
    html_add(
        html,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
        "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\"><title>kvsim: "
        "%s</title>\n<style>\n%s</style></head><body>\n",
        escaped_line(html, title), assets[0].text);
}

const char *document_html(Arena *arena, const Chapter *chapters, size_t count)
{
    Html html = {.arena = arena, .text = {.arena = arena}, .limit = ARGUMENT_END_BYTES};
    Digest *digests = ARENA_ARRAY(arena, Digest, count);
    for (size_t i = 0; i < count; i++) {
        digests[i] = digest_chapter(arena, &chapters[i]);
    }
    const size_t deciding = decision_chapter(arena, chapters, count);
    add_head(&html, digests[deciding].headline);
    if (count > 1) {
        add_argument(&html, chapters, digests, count, deciding);
    }
    add_evidence(&html, chapters, digests, count, deciding);
    add_details(&html, chapters, digests, count);
    if (html.abridged) {
        html_add(&html, "<p class=\"caution\">Some charts or rows were left out to keep this page "
                        "small. The JSON result has them all.</p>\n");
    }
    html_add(
        &html,
        "<footer>Simulated by kvsim %s, which replays LLM requests on a model of the "
        "servers.</footer>\n",
        escaped_line(&html, json_string_at(chapters[deciding].result, "version", KVSIM_VERSION)));
    html_add(&html, "<script>\n%s</script></body></html>\n", assets[1].text);
    return text_string(&html.text);
}
