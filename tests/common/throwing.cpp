// A compiler that catches its own failures and prints one line for them all, as DXC does.
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

void cast_failed() { throw std::runtime_error("cast<X>() argument of incompatible type!"); }
void lower_heaps() { cast_failed(); }
void lower_buffers() { cast_failed(); }

int main(int, char **words) {
  std::string source;
  std::getline(std::ifstream(words[1]), source, '\0');
  try {
    if (source.find("sin") != source.npos) lower_heaps();
    if (source.find("cos") != source.npos) lower_buffers();
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
