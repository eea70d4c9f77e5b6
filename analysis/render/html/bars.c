/* Named values as bars, each with its figure beside it. Declared in chart.h. */
#include <math.h>

#include "analysis/render/html/chart.h"

void bars_add(Html *html, BarChart *bars, ChartBar bar)
{
    if (scale_takes(bar.value)) {
        VECTOR_PUSH(html->arena, &bars->bars, bar);
    }
}

static void add_bar(Html *html, const Scale *scale, const ChartBar *bar)
{
    const double zero = scale_percent(scale, 0);
    const double end = scale_percent(scale, bar->value);
    const char *name = html_escaped(html, bar->name);
    const char *shown = html_escaped(html, bar->shown);
    html_add(html,
             "<span>%s</span><span class=\"track\" title=\"%s: %s\"><i class=\"%s\" "
             "style=\"left:%.1f%%;width:%.1f%%\"></i></span>"
             "<strong>%s</strong><small class=\"%s\">%s</small>\n",
             name, name, shown, bar->look, fmin(zero, end), fabs(end - zero), shown,
             html_style_class(bar->aside.style),
             bar->aside.text != NULL ? html_escaped(html, bar->aside.text) : "");
}

void bars_finish(Html *html, const BarChart *bars)
{
    if (bars->bars.count == 0) {
        return;
    }
    Scale scale = {.high = 1e-12};
    for (size_t i = 0; i < bars->bars.count; i++) {
        scale.low = fmin(scale.low, bars->bars.items[i].value);
        scale.high = fmax(scale.high, bars->bars.items[i].value);
    }
    const size_t start = html->text.length;
    html_add(html, "<figure><figcaption>%s</figcaption><div class=\"bars\">\n",
             html_escaped(html, bars->title));
    for (size_t i = 0; i < bars->bars.count; i++) {
        add_bar(html, &scale, &bars->bars.items[i]);
    }
    html_add(html, "</div></figure>\n");
    html_keep(html, start);
}

void bars_of_portions(Html *html, const char *title, const cJSON *object, const Portion *portions,
                      size_t count, ShowFunction *show)
{
    BarChart bars = {.title = title};
    for (size_t i = 0; i < count; i++) {
        const double value = json_number_at(object, portions[i].path, 0);
        if (value != 0) {
            bars_add(html, &bars,
                     (ChartBar){.name = portions[i].name,
                                .look = value < 0 ? "worse" : portions[i].look,
                                .value = value,
                                .shown = show(html->arena, value)});
        }
    }
    bars_finish(html, &bars);
}
