"""Whole networks from Keras."""

import keras
from recording import export
from saving import normal, record_keras


def _application(recording, build, size=224, **options):
    model = build(weights=None, input_tensor=keras.Input((size, size, 3), name="x"), **options)
    scale = 64 if "efficientnet" in model.name or "V3" in model.name else 1  # these take pixels
    record_keras(recording, model, scale * normal(4, size, size, 3), tolerance=1e-3)


@export
def mobilenet_v2(recording):
    _application(recording, keras.applications.MobileNetV2)


@export
def resnet50(recording):
    _application(recording, keras.applications.ResNet50)


@export
def efficientnet_b0(recording):
    _application(recording, keras.applications.EfficientNetB0)


@export
def mobilenet_v3(recording):
    _application(recording, keras.applications.MobileNetV3Small, 96)
