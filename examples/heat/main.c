/* Recovers a plate's conductivity from how it smooths out temperature patterns, by gradient
 * descent through the simulation in heat.mlir. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heat.h"

enum { ROWS = 48, COLUMNS = 64, STEPS = 12, EXPERIMENTS = 4, ITERATIONS = 300 };
typedef double Field[ROWS][COLUMNS];

/* Under --memref-abi=bare, a memref<?x?xf64> is a pointer and its two sizes. */
#define FIELD(f) &(f)[0][0], ROWS, COLUMNS
#define EACH_CELL(i, j) for (int i = 0; i < ROWS; i++) for (int j = 0; j < COLUMNS; j++)

static const double RATE = 0.005, MOMENTUM = 0.9;
static const double BACKGROUND = 0.09, LARGEST_STABLE = 0.24;

static Field truth, guess, gradient, velocity, initial[EXPERIMENTS], observed[EXPERIMENTS];

static double bump(int i, int j, double row, double column, double radius) {
    return exp(-(pow(i - row, 2) + pow(j - column, 2)) / (radius * radius));
}

static void run_experiments(void) {
    EACH_CELL(i, j)
        truth[i][j] = BACKGROUND + 0.12 * bump(i, j, 16, 20, 8) - 0.05 * bump(i, j, 32, 44, 9);
    for (int e = 0; e < EXPERIMENTS; e++) {
        double angle = 0.8 * e;
        EACH_CELL(i, j) initial[e][i][j] = sin(0.6 * (i * cos(angle) + j * sin(angle)) + e);
        memcpy(observed[e], initial[e], sizeof(Field));
        simulate(FIELD(observed[e]), FIELD(truth), STEPS);
    }
}

static double descend(void) {
    double loss = 0;
    memset(gradient, 0, sizeof gradient);
    for (int e = 0; e < EXPERIMENTS; e++)
        loss += misfit_grad(FIELD(guess), FIELD(gradient), FIELD(initial[e]), FIELD(observed[e]),
                            STEPS);
    EACH_CELL(i, j) {
        velocity[i][j] = MOMENTUM * velocity[i][j] - RATE * gradient[i][j];
        guess[i][j] = fmin(fmax(guess[i][j] + velocity[i][j], 0), LARGEST_STABLE);
    }
    return loss;
}

static double conductivity_error(void) {
    double sum = 0;
    EACH_CELL(i, j) sum += pow(guess[i][j] - truth[i][j], 2);
    return sqrt(sum / (ROWS * COLUMNS));
}

static void draw(void) {
    static const char shades[] = " .:-=+*#%@";
    printf("\n%-*s  %s\n", COLUMNS / 2, "true conductivity", "recovered");
    for (int i = 2; i < ROWS; i += 4) {
        for (int j = 1; j < COLUMNS; j += 2) putchar(shades[(int)(9 * truth[i][j] / LARGEST_STABLE)]);
        printf("  ");
        for (int j = 1; j < COLUMNS; j += 2) putchar(shades[(int)(9 * guess[i][j] / LARGEST_STABLE)]);
        putchar('\n');
    }
}

int main(void) {
    run_experiments();
    EACH_CELL(i, j) guess[i][j] = BACKGROUND;
    double first = 0, loss = 0;
    printf("iteration        loss   conductivity error\n");
    for (int iteration = 0; iteration <= ITERATIONS; iteration++) {
        double error = conductivity_error();
        loss = descend();
        if (iteration == 0) first = loss;
        if (iteration % 30 == 0) printf("%9d  %10.3e   %.3e\n", iteration, loss, error);
    }
    draw();
    return loss < 1e-3 * first ? EXIT_SUCCESS : EXIT_FAILURE;
}
