"""The parts of `MultiTeacherDistiller`: plain objects, which Keras does not track or save."""
