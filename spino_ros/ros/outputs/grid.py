"""The message of nav_msgs, a package that not every installation has."""

from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header

from spino_ros.ros.messages import filled
from spino_ros.scene.free_space import FreeSpace


def grid_message(header: Header, space: FreeSpace, resolution: float) -> OccupancyGrid:
    message, (cells, corner) = OccupancyGrid(header=header), space.grid(resolution)
    info = message.info
    info.map_load_time, info.resolution = header.stamp, resolution
    info.height, info.width = cells.shape
    info.origin.position.x, info.origin.position.y = corner
    return filled(message, cells)
