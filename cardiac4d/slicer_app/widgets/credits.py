"""Whose methods and data the modules rest on."""

from slicer.i18n import tr as _


def acknowledgement() -> str:
    return _(
        "<p>The methods are those of two papers, implemented independently of their authors: TetHeart, <i>End-to-End "
        "4D Heart Recovery Across Full-Stack and Sparse Cardiac MRI</i>; and FeEcho4D, <i>4-D Reconstruction of Fetal "
        "Left Ventricle From Echocardiography via 2.5-D Radial Segmentation and Graph-Fourier Reconstruction</i>.</p>"
        "<p>The MRI weights were trained on ACDC (Bernard et al., IEEE TMI 37(11), 2018) and M&amp;Ms (Campello et "
        "al., IEEE TMI 40(12), 2021). The echo weights were trained on simulated hearts and CAMUS (Leclerc et al., "
        "IEEE TMI 38(9), 2019), and their detector began as an ImageNet ResNet (Wightman et al., 2021). <b>The "
        "weights are for non-commercial use only.</b> The code is under the Apache 2.0 licence.</p>"
        "<p>Checks used Sunnybrook (Radau et al., MIDAS Journal, 2009), MITEA (Zhao et al., Front. Cardiovasc. Med., "
        "2023), and the FeEcho4D authors' public example of a fetal volume.</p>"
    )
