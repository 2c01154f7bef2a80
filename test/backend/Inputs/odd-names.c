int main(void) { return !(class_(1, 2, 3, 4) == 3 && a_b() == 7 && table[1][0] == 4); }
