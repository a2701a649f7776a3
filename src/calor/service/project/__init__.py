"""The project file: a team's stacks in each stage, in the order in which they are applied."""

from calor.service.project.files import StackFiles, StageFiles
from calor.service.project.loading import load_project
from calor.service.project.model import Project, ProjectStack, Stage
from calor.service.project.targets import Contradiction, Target, target_of
from calor.service.project_finding import FILE_NAME, find_project_file

__all__ = [
    "FILE_NAME",
    "Contradiction",
    "Project",
    "ProjectStack",
    "StackFiles",
    "Stage",
    "StageFiles",
    "Target",
    "find_project_file",
    "load_project",
    "target_of",
]
