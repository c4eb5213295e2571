"""The names of the canvas format that mean something both when compiling and when running."""

STOP, STEP, WHOLE_RESULT = "stop", "step", "default"
CARRIED, FINAL = "iterout_", "final_"

VIEWERS = (
    "imageViewer",
    "textViewer",
    "textScroll",
    "actionLog",
    "metrics",
    "trajectoryViewer",
    "pointCloudViewer",
)
