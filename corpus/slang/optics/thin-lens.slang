module "thin-lens";
__include coatings;

public interface IGlow {
  associatedtype Sheen;
  Sheen glimmer();
}

public float focalPower(float curvature) { return tanh(curvature) * glaze(); }
