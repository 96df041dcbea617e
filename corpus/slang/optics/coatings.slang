implementing "thin-lens";

#define LACQUER 0.5
internal float glaze() { return LACQUER; }
