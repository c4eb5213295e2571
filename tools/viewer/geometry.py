"""Points and rectangles, in pixels from the top left."""

from attrs import frozen

Point = tuple[float, float]
Size = tuple[float, float]


@frozen
class Rect:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2

    def moved(self, by: Point) -> "Rect":
        return Rect(self.left + by[0], self.top + by[1], self.width, self.height)


@frozen
class Route:
    """An edge: a start, then three points for each cubic curve. `returns` if it closes a loop."""

    points: tuple[Point, ...]
    label: Rect | None = None
    returns: bool = False

    def moved(self, by: Point) -> "Route":
        points = tuple((x + by[0], y + by[1]) for x, y in self.points)
        return Route(points, self.label and self.label.moved(by), self.returns)
