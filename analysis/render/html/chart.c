#include "analysis/render/html/chart.h"

#include <math.h>

#include "analysis/common/run_facts.h"
#include "analysis/render/values.h"
#include "sim/base/numbers.h"

enum {
    MAX_LEGEND_LABELS = 8
};

/* The columns at one x take this much of the way to the next, and each fills most of its place. */
static const double COLUMNS_WIDTH = 0.72, COLUMN_FILL = 0.9;

typedef struct {
    Html *html;
    const Chart *chart;
    Scale x, y;
} Plot;

ChartSeries *chart_series(Html *html, Chart *chart, const char *name, const char *look,
                          Drawing drawing)
{
    ChartSeries *series = ARENA_NEW(html->arena, ChartSeries);
    *series = (ChartSeries){.name = name, .look = look, .drawing = drawing};
    VECTOR_PUSH(html->arena, &chart->series, series);
    return series;
}

ChartSeries *chart_policy_series(Html *html, Chart *chart, const cJSON *object, Drawing drawing)
{
    const char *policy = policy_name_of(object);
    const bool is_bound = cJSON_IsTrue(json_at(object, "sees_future"));
    const char *look = policy_look(html, policy);
    return chart_series(
        html, chart,
        text_format(html->arena, "%s%s", policy, is_bound ? " (a bound: sees the future)" : ""),
        text_format(html->arena, "%s %s", look, is_bound ? "dashed" : "policy"), drawing);
}

void chart_point(Html *html, ChartSeries *series, ChartPoint point)
{
    if (scale_takes(point.x) && scale_takes(point.y) && scale_takes(point.base)) {
        VECTOR_PUSH(html->arena, &series->points, point);
    }
}

void chart_points(Html *html, ChartSeries *series, const cJSON *objects, const char *x_path,
                  const char *y_path)
{
    const cJSON *object = NULL;
    cJSON_ArrayForEach (object, objects) {
        chart_point(html, series,
                    (ChartPoint){.x = json_number_at(object, x_path, NAN),
                                 .y = json_number_at(object, y_path, NAN)});
    }
}

void chart_rule(Html *html, Chart *chart, const char *label, double y)
{
    if (scale_takes(y)) {
        VECTOR_PUSH(html->arena, &chart->rules, (ChartRule){label, y});
    }
}

/* Of each stretch, keeps the lowest, the highest and whichever has a label. */
static void thin(ChartSeries *series)
{
    ChartPoint *points = series->points.items;
    const size_t count = series->points.count;
    if (count <= MAX_SERIES_POINTS) {
        return;
    }
    const size_t stretch = (size_t)ceil_div((int64_t)count, MAX_SERIES_POINTS / 2);
    series->points.count = 0;
    for (size_t start = 0; start < count; start += stretch) {
        const size_t end = MIN(start + stretch, count);
        size_t lowest = start;
        size_t highest = start;
        for (size_t i = start; i < end; i++) {
            lowest = points[i].y < points[lowest].y ? i : lowest;
            highest = points[i].y > points[highest].y ? i : highest;
        }
        for (size_t i = start; i < end; i++) {
            if (i == lowest || i == highest || points[i].label != NULL) {
                points[series->points.count++] = points[i];
            }
        }
    }
}

static double across(const Plot *plot, double x)
{
    return scale_percent(&plot->x, x);
}

static double down(const Plot *plot, double y)
{
    return 100 - scale_percent(&plot->y, y);
}

static void draw_axes(const Plot *plot)
{
    Html *html = plot->html;
    html_add(html, "<g class=\"axes\">");
    for (size_t i = 0; i < plot->y.ticks.count; i++) {
        const double y = down(plot, plot->y.ticks.items[i].value);
        html_add(html,
                 "<line x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/><text x=\"-8\" y=\"%.1f%%\" "
                 "dy=\"4\" text-anchor=\"end\">%s</text>",
                 y, y, y, html_escaped(html, plot->y.ticks.items[i].label));
    }
    for (size_t i = 0; i < plot->x.ticks.count; i++) {
        const double x = across(plot, plot->x.ticks.items[i].value);
        html_add(html,
                 "<line x1=\"%.1f%%\" x2=\"%.1f%%\" y2=\"100%%\"/><text x=\"%.1f%%\" y=\"100%%\" "
                 "dy=\"18\" text-anchor=\"middle\">%s</text>",
                 x, x, x, html_escaped(html, plot->x.ticks.items[i].label));
    }
    html_add(html, "<line class=\"base\" x2=\"100%%\" y1=\"100%%\" y2=\"100%%\"/></g>\n");
}

static void draw_path(const Plot *plot, const ChartSeries *series)
{
    const ChartPoint *points = series->points.items;
    const bool is_area = series->drawing == DRAW_AREA;
    html_add(plot->html,
             "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><path class=\"%s\" d=\"M",
             is_area ? "area" : "line");
    for (size_t i = 0; i < series->points.count; i++) {
        html_add(plot->html, " %.2f,%.1f", across(plot, points[i].x),
                 down(plot, points[i].base + points[i].y));
    }
    for (size_t i = series->points.count; is_area && i-- > 0;) {
        html_add(plot->html, " %.2f,%.1f", across(plot, points[i].x), down(plot, points[i].base));
    }
    html_add(plot->html, "\"/></svg>");
}

/* The series share each whole number of the x axis. */
static void draw_column(const Plot *plot, size_t series_index, const ChartPoint *point)
{
    const double width = COLUMNS_WIDTH / (double)plot->chart->series.count;
    const double left = point->x - COLUMNS_WIDTH / 2 + width * (double)series_index;
    const double top = down(plot, point->y);
    html_add(plot->html, "<rect x=\"%.2f%%\" y=\"%.1f%%\" width=\"%.2f%%\" height=\"%.1f%%\"/>",
             across(plot, left), top, across(plot, left + COLUMN_FILL * width) - across(plot, left),
             100 - top);
}

static void draw_point(const Plot *plot, size_t series_index, const ChartPoint *point)
{
    const Drawing drawing = plot->chart->series.items[series_index]->drawing;
    const double x = across(plot, point->x);
    const double y = down(plot, point->y);
    if (drawing == DRAW_COLUMNS) {
        draw_column(plot, series_index, point);
    } else if (drawing == DRAW_DOTS || drawing == DRAW_LINE_AND_DOTS ||
               plot->chart->series.items[series_index]->points.count == 1) {
        html_add(plot->html, "<circle cx=\"%.2f%%\" cy=\"%.1f%%\" r=\"3.5\"/>", x, y);
    }
    if (point->label != NULL) {
        html_add(plot->html, "<circle class=\"ring\" cx=\"%.2f%%\" cy=\"%.1f%%\" r=\"8\"/>", x, y);
    }
}

/* For the script: "across|down|x|y|note" of each point, a line each. */
static void add_readings(const Plot *plot, const ChartSeries *series)
{
    Html *html = plot->html;
    for (size_t i = 0; i < series->points.count; i++) {
        const ChartPoint *point = &series->points.items[i];
        html_add(html, "%s%.2f|%.1f|%s|%s|%s", i > 0 ? "\n" : "", across(plot, point->x),
                 down(plot, point->base + point->y),
                 html_escaped(html, plot->chart->x.show(html->arena, point->x)),
                 html_escaped(html, plot->chart->y.show(html->arena, point->y)),
                 point->note != NULL ? html_escaped(html, point->note) : "");
    }
}

static void draw_series(const Plot *plot, size_t index)
{
    const ChartSeries *series = plot->chart->series.items[index];
    if (series->points.count == 0) {
        return;
    }
    html_add(plot->html, "<g class=\"%s\" data-series=\"%s\" data-readings=\"", series->look,
             html_escaped(plot->html, series->name));
    add_readings(plot, series);
    html_add(plot->html, "\">");
    if (series->drawing != DRAW_DOTS && series->drawing != DRAW_COLUMNS) {
        draw_path(plot, series);
    }
    for (size_t i = 0; i < series->points.count; i++) {
        draw_point(plot, index, &series->points.items[i]);
    }
    html_add(plot->html, "</g>\n");
}

static void draw_rule(const Plot *plot, size_t index)
{
    const double y = down(plot, plot->chart->rules.items[index].y);
    html_add(plot->html,
             "<g class=\"rule r%zu\"><line x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/></g>\n", index,
             y, y);
}

/* Text inside a plot would cover its lines at some width, so rings and rules are named here. */
static void add_labels(Html *html, const Chart *chart)
{
    size_t count = 0;
    cJSON *named = json_object(html->arena);
    for (size_t i = 0; i < chart->series.count; i++) {
        const ChartSeries *series = chart->series.items[i];
        for (size_t k = 0; k < series->points.count; k++) {
            const char *label = series->points.items[k].label;
            if (label != NULL && *label != '\0' &&
                cJSON_GetObjectItemCaseSensitive(named, label) == NULL &&
                count++ < MAX_LEGEND_LABELS) {
                json_add_bool(html->arena, named, label, true);
                html_add(html,
                         "<li><svg class=\"%s\" aria-hidden=\"true\"><circle class=\"ring\" "
                         "cx=\"15\" cy=\"6\" r=\"5\"/></svg>%s</li>",
                         chart->series.count > 2 && !chart->is_scatter ? "neutral" : series->look,
                         html_escaped(html, settings_in_words(html->arena, label)));
            }
        }
    }
    for (size_t i = 0; i < chart->rules.count; i++) {
        const ChartRule *rule = &chart->rules.items[i];
        html_add(html,
                 "<li><svg class=\"rule r%zu\" aria-hidden=\"true\"><line x2=\"22\" y1=\"6\" "
                 "y2=\"6\"/></svg>%s: %s</li>",
                 i, html_escaped(html, rule->label),
                 html_escaped(html, chart->y.show(html->arena, rule->y)));
    }
}

static void add_legend(Html *html, const Chart *chart)
{
    html_add(html, "<ul class=\"legend\">");
    for (size_t i = 0; i < chart->series.count; i++) {
        const ChartSeries *series = chart->series.items[i];
        const char *swatch = series->drawing == DRAW_DOTS ? "<circle cx=\"11\" cy=\"6\" r=\"4\"/>"
                             : series->drawing == DRAW_AREA || series->drawing == DRAW_COLUMNS
                                 ? "<rect x=\"8\" width=\"14\" height=\"12\" rx=\"2\"/>"
                                 : "<path class=\"line\" d=\"M0 6h22\"/>";
        if (series->points.count > 0) {
            html_add(html, "<li><svg class=\"%s\" aria-hidden=\"true\">%s</svg>%s</li>",
                     series->look, swatch,
                     html_escaped(html, settings_in_words(html->arena, series->name)));
        }
    }
    add_labels(html, chart);
    html_add(html, "</ul>");
}

/* False if there is nothing to draw. */
static bool fit_scales(Plot *plot)
{
    const Chart *chart = plot->chart;
    ChartPoint min = {.x = INFINITY, .y = INFINITY};
    ChartPoint max = {.x = -INFINITY, .y = -INFINITY};
    for (size_t i = 0; i < chart->series.count; i++) {
        for (size_t k = 0; k < chart->series.items[i]->points.count; k++) {
            const ChartPoint *point = &chart->series.items[i]->points.items[k];
            min =
                (ChartPoint){.x = fmin(min.x, point->x), .y = fmin(min.y, point->base + point->y)};
            max =
                (ChartPoint){.x = fmax(max.x, point->x), .y = fmax(max.y, point->base + point->y)};
        }
    }
    for (size_t i = 0; i < chart->rules.count; i++) {
        min.y = fmin(min.y, chart->rules.items[i].y);
        max.y = fmax(max.y, chart->rules.items[i].y);
    }
    if (min.x > max.x) {
        return false;
    }
    plot->x = scale_fit(plot->html->arena, &chart->x, min.x, max.x, chart->is_scatter);
    plot->y = scale_fit(plot->html->arena, &chart->y, min.y, max.y, true);
    return true;
}

void chart_finish(Html *html, Chart *chart)
{
    Plot plot = {.html = html, .chart = chart};
    if (!fit_scales(&plot)) {
        return;
    }
    const size_t start = html->text.length;
    const char *title = html_escaped(html, chart->title);
    html_add(html, "<figure class=\"chart%s\"><figcaption>%s</figcaption>",
             chart->is_scatter ? " scatter" : "", title);
    add_legend(html, chart);
    html_add(html,
             "<div class=\"y-title\">%s</div><svg class=\"plot\" role=\"img\" aria-label=\"%s\">",
             html_escaped(html, plot.y.title), title);
    draw_axes(&plot);
    for (size_t i = 0; i < chart->series.count && html->text.length <= html->limit; i++) {
        thin(chart->series.items[i]);
        draw_series(&plot, i);
    }
    for (size_t i = 0; i < chart->rules.count; i++) {
        draw_rule(&plot, i);
    }
    html_add(html, "</svg><div class=\"x-title\">%s</div></figure>\n",
             html_escaped(html, plot.x.title));
    html_keep(html, start);
}
