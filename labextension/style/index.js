import './controls.css';
import './panel.css';
import './viewer.css';
import './devices.css';
import './live.css';
import './comparing.css';
