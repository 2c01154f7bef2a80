PYOPT ?= pyopt
CFLAGS ?= -O2 -Wall -Wextra
PYOPTFLAGS = --enzyme -O3 --fast-math --memref-abi=bare

.PHONY: run clean

run: heat
	./heat

heat: main.c heat.h heat.o
	$(CC) $(CFLAGS) main.c heat.o -lm -o $@

heat.o: heat.mlir
	$(PYOPT) $< $(PYOPTFLAGS) --emit=obj -o $@

heat.h: heat.mlir
	$(PYOPT) $< $(PYOPTFLAGS) --emit=header -o $@

clean:
	rm -f heat heat.o heat.h
