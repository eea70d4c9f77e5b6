#include "analysis/render/html/markup.h"

#include <string.h>

#include "sim/base/numbers.h"

enum {
    MAX_POLICIES = 64 /* any more share a colour */
};

void html_add(Html *html, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_add_list(&html->text, format, values);
    va_end(values);
}

const char *html_escaped(const Html *html, const char *text)
{
    Text safe = {.arena = html->arena};
    for (text = terminal_safe(html->arena, text); *text != '\0';) {
        const size_t plain = strcspn(text, "<>&\"'");
        text_add_bytes(&safe, text, plain);
        text += plain;
        if (*text != '\0') {
            text_add(&safe, "&#%d;", *text++);
        }
    }
    return text_string(&safe);
}

static void take_back(Html *html, size_t start)
{
    html->text.length = start;
    html->text.bytes[start] = '\0';
}

bool html_keep(Html *html, size_t start)
{
    if (html->text.length <= html->limit) {
        return true;
    }
    take_back(html, start);
    html->abridged = true;
    return false;
}

void html_open_section(Html *html, const char *heading, const char *layout)
{
    html->section_start = html->text.length;
    html_add(html, "<section><h2>%s</h2><div class=\"%s\">\n", html_escaped(html, heading), layout);
    html->section_body = html->text.length;
}

void html_close_section(Html *html)
{
    if (html->text.length == html->section_body) {
        take_back(html, html->section_start);
    } else {
        html_add(html, "</div></section>\n");
    }
}

const char *colour_look(const Html *html, size_t colour)
{
    return text_format(html->arena, "c%zu", colour % COLOURS);
}

const char *policy_look(Html *html, const char *policy)
{
    size_t index = 0;
    while (index < MIN(html->policies.count, MAX_POLICIES) &&
           strcmp(html->policies.items[index], policy) != 0) {
        index++;
    }
    if (index == html->policies.count) {
        VECTOR_PUSH(html->arena, &html->policies, policy);
    }
    return colour_look(html, index);
}

const char *html_style_class(Style style)
{
    static const char *const classes[] = {[STYLE_PLAIN] = "",
                                          [STYLE_BOLD] = "bold",
                                          [STYLE_GOOD] = "good",
                                          [STYLE_WARNING] = "warning",
                                          [STYLE_BAD] = "bad"};
    return classes[style];
}
