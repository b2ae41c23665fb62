"""The DDS settings that let large frames arrive. Nothing here needs ROS."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from spino_ros.runtime.model import share_folder

# Fast DDS 2 (Humble, Jazzy) and Fast DDS 3 (Kilted) read different names.
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
OWN_SETTINGS = *PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"


def profile(environment: Mapping[str, str]) -> Path:
    """A profile's transports join those that ROS picks, so they must keep to localhost too."""
    scope = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    alone = scope == "OFF" or (scope == "LOCALHOST" and not environment.get("ROS_STATIC_PEERS"))
    local = alone or environment.get("ROS_LOCALHOST_ONLY") == "1"
    return share_folder() / "config" / ("fastdds_localhost.xml" if local else "fastdds.xml")


def dds_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for our profile: none, if the user has set Fast DDS up."""
    own_file = any(Path(f"DEFAULT_{n}_PROFILES.xml").exists() for n in ("FASTRTPS", "FASTDDS"))
    if own_file or any(environment.get(name) for name in OWN_SETTINGS):
        return {}
    return dict.fromkeys(PROFILE_VARIABLES, str(profile(environment)))


def private_network() -> dict[str, str]:
    """The variables that keep DDS on this machine, in a domain that is unlikely to be in use."""
    local = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1" if os.environ.get("ROS_DISTRO") == "humble" else "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_DOMAIN_ID": str(50 + os.getpid() % 50),
    }
    return local | dict.fromkeys(PROFILE_VARIABLES, str(profile(local)))


def dds_remedy() -> str:
    """What to set for a camera's driver, since it is the publisher's buffer that overflows."""
    if "cyclone" in os.environ.get("RMW_IMPLEMENTATION", ""):
        return "enlarge Cyclone DDS's receive buffer, as docs/large-frames.md shows."
    path = shlex.quote(str(profile(os.environ)))
    line = " ".join(f"{name}={path}" for name in PROFILE_VARIABLES)
    return f"start the camera's driver after `export {line}`."
