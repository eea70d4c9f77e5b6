#include "analysis/render/html/document.h"

#include <ctype.h>
#include <string.h>

#include "analysis/render/html/reproduce.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/options.h"
#include "scenarios/parse/words.h"
#include "sim/base/numbers.h"
#include "sim/kvsim.h"

enum {
    LONG_HEADLINE = 130,
    /* Outside the blocks, each chapter has tags and a few texts that are cut to length. */
    LONGEST_LINE = 300,
    CHAPTER_FRAME_BYTES = 16000,
    SCRIPT_AND_FOOTER_BYTES = 20000,
    /* Charts and tables leave this share of a chapter's room to what follows them. */
    SPARED_SHARE = 10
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
    if (chapter->lead != NULL) {
        lead = chapter->lead(arena, chapter->result);
    } else if (digest.outline.count > 0 && digest.outline.items[0].prose.text != NULL) {
        lead = digest.outline.items[0].prose;
        digest.outline.items[0] = (PageBlock){0};
    }
    digest.style = lead.style;
    split_lead(arena, &digest, lead.text);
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
                                           {"config.trace", "trace "},
                                           {"config.preset", "preset "},
                                           {"setup.step_time.label", ""}};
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

static void add_finding(Html *html, const Chapter *chapter, const Digest *digest)
{
    html_add(html,
             "<header class=\"finding is-%s\"><p class=\"kicker\">kvsim %s "
             "<span>%s</span></p>\n<h1>%s</h1>\n",
             html_style_class(digest->style), digest->command, escaped_line(html, chapter->name),
             escaped_line(html, digest->headline));
    add_paragraph(html, "rest", digest->rest);
    add_paragraph(html, "basis", basis_of(html->arena, chapter->result));
    const cJSON *warnings = json_at(chapter->result, "warnings");
    const cJSON *warning = NULL;
    cJSON_ArrayForEach (warning, warnings) {
        add_paragraph(html, "caution", cJSON_IsString(warning) ? warning->valuestring : "");
    }
    html_add(html, "</header>\n");
}

static void add_chapter(Html *html, const Chapter *chapter, const Digest *digest, size_t room)
{
    const size_t end = html->text.length + room - CHAPTER_FRAME_BYTES;
    html->abridged = false;
    html->outline = digest->outline;
    html->limit = end - 2 * room / SPARED_SHARE;
    add_finding(html, chapter, digest);
    chapter->charts(html, chapter->result);
    html->limit = end - room / SPARED_SHARE;
    html_open_section(html, "Details", "prose");
    html_add_outline(html);
    html_close_section(html);
    html->limit = end;
    html_add_reproduction(html, chapter->result, chapter->options);
    if (html->abridged) {
        html_add(html, "<p class=\"caution\">Some charts or rows were left out to keep this page "
                       "small. The JSON result has them all.</p>\n");
    }
    html_add(html, "<footer>Simulated by kvsim %s.</footer>\n",
             escaped_line(html, json_string_at(chapter->result, "version", KVSIM_VERSION)));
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

static void add_contents(Html *html, const Chapter *chapters, const Digest *digests, size_t count)
{
    html_add(html, "<nav><h2>Findings</h2><ol>\n");
    for (size_t i = 0; i < count; i++) {
        html_add(html, "<li><a href=\"#result-%zu\">%s</a> <small>%s, %s</small></li>\n", i + 1,
                 escaped_line(html, digests[i].headline), digests[i].command,
                 escaped_line(html, chapters[i].name));
    }
    html_add(html, "</ol></nav>\n");
}

const char *document_html(Arena *arena, const Chapter *chapters, size_t count)
{
    Html html = {.arena = arena, .text = {.arena = arena}};
    Digest *digests = ARENA_ARRAY(arena, Digest, count);
    for (size_t i = 0; i < count; i++) {
        digests[i] = digest_chapter(arena, &chapters[i]);
    }
    add_head(&html, digests[0].headline);
    if (count > 1) {
        add_contents(&html, chapters, digests, count);
    }
    for (size_t i = 0; i < count; i++) {
        const size_t room =
            (MAX_DOCUMENT_BYTES - SCRIPT_AND_FOOTER_BYTES - html.text.length) / (count - i);
        html_add(&html, "<article id=\"result-%zu\">\n", i + 1);
        add_chapter(&html, &chapters[i], &digests[i], room);
        html_add(&html, "</article>\n");
    }
    html_add(&html, "<script>\n%s</script></body></html>\n", assets[1].text);
    return text_string(&html.text);
}
