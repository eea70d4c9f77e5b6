/* The chart of simulated against measured in the docs. */
#include <math.h>

#include "tests/validate/datasheet.h"

enum {
    SIDE = 330, /* of a panel, in pixels */
    LEFT = 70,
    TOP = 40,
    PITCH = 420
};

typedef struct {
    const char *title;
    double min_s, max_s;
    int left;
    bool of_ttft;
} Panel;

static const char *const COLOURS[RUNTIME_COUNT] = {"#0072b2", "#d55e00", "#009e73"};
static const char *const ENGINES[RUNTIME_COUNT] = {"vLLM", "SGLang", "TensorRT-LLM"};

static double offset_of(const Panel *panel, double time_s)
{
    return SIDE * MAX(0, MIN(1, log(time_s / panel->min_s) / log(panel->max_s / panel->min_s)));
}

static void draw_axes(FILE *file, const Panel *panel)
{
    fprintf(file, "<g transform='translate(%d %d)'>\n<text y='-12' font-weight='bold'>%s</text>\n",
            panel->left, TOP, panel->title);
    for (int power = (int)lround(log10(panel->min_s)); power <= lround(log10(panel->max_s));
         power++) {
        const double time_s = pow(10, power);
        const double at = offset_of(panel, time_s);
        const double shown = power < 0 ? 1e3 * time_s : time_s;
        const char *unit = power < 0 ? "ms" : "s";
        fprintf(file,
                "<path d='M%.0f 0V%dM0 %.0fH%d' stroke='#ddd'/>"
                "<text x='%.0f' y='%d' text-anchor='middle'>%g %s</text>"
                "<text x='-6' y='%.0f' text-anchor='end'>%g %s</text>\n",
                at, SIDE, SIDE - at, SIDE, at, SIDE + 18, shown, unit, SIDE - at + 4, shown, unit);
    }
    fprintf(
        file,
        "<path d='M0 %dL%d 0' stroke='#444'/><text x='%d' y='%d' "
        "text-anchor='middle'>measured</text>"
        "<text transform='translate(-54 %d) rotate(-90)' text-anchor='middle'>simulated</text>\n",
        SIDE, SIDE, SIDE / 2, SIDE + 38, SIDE / 2);
}

static void draw_panel(FILE *file, const Panel *panel, const Points *points, const Means *simulated)
{
    draw_axes(file, panel);
    for (Runtime runtime = RUNTIME_VLLM; runtime < RUNTIME_COUNT; runtime++) {
        fprintf(
            file,
            "<path stroke='%s' stroke-opacity='.55' stroke-width='2.5' stroke-linecap='round' d='",
            COLOURS[runtime]);
        for (size_t i = 0; i < points->count; i++) {
            const MeasuredPoint *point = &points->items[i];
            if (point->label == NULL && point->operators[0].runtime == runtime) {
                fprintf(file, "M%.0f %.0fh0",
                        offset_of(panel,
                                  panel->of_ttft ? point->measured.ttft_s : point->measured.tpot_s),
                        SIDE - offset_of(panel, panel->of_ttft ? simulated[i].ttft_s
                                                               : simulated[i].tpot_s));
            }
        }
        fprintf(file, "'/>\n<text x='10' y='%d' fill='%s'>%s</text>\n", 20 + 18 * (int)runtime,
                COLOURS[runtime], ENGINES[runtime]);
    }
    fputs("</g>\n", file);
}

void draw_agreement(const Validation *validation, const Points *points, const Means *simulated)
{
    static const Panel panels[] = {{"Mean TPOT", 1e-3, 1, LEFT, false},
                                   {"Mean client TTFT", 1e-2, 1e3, LEFT + PITCH, true}};
    FILE *file = open_output(validation, "accuracy.svg");
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
            "font-size='13'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
            LEFT + PITCH + SIDE + 30, TOP + SIDE + 50);
    for (size_t i = 0; i < COUNT_OF(panels); i++) {
        draw_panel(file, &panels[i], points, simulated);
    }
    fputs("</svg>\n", file);
    fclose(file);
}
